#include "embedded/api/disruption_budgets.hpp"

#include <nlohmann/json.hpp>

#include "controllers/assist/drain_guard.hpp"
#include "controllers/plan.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::embedded {
namespace {

struct BudgetCount {
  int pods = 0;
  int healthy = 0;
  /// The replica count of each workload that owns one of the pods.
  std::map<Ref, int> wanted;
};

/// Finds the outermost workload that controls an object, so a Deployment rather than its ReplicaSet.
std::optional<Ref> workload_of(const Store& store, const std::string& ns, const Meta& meta) {
  const Owner* owner = meta.controller();
  for (const Kind kind : {Kind::stateful_set, Kind::replica_set, Kind::deployment}) {
    const Ref ref{kind, {ns, owner != nullptr && owner->is(kind) ? owner->name : ""}};
    if (const Document object = store.find(ref))
      return workload_of(store, ns, watch::meta_from_json(*object)).value_or(ref);
  }
  return std::nullopt;
}

BudgetCount count_selected(const Store& store, const std::string& ns, const Selector& selector) {
  BudgetCount count;
  const Store::Objects& pods = store.all(Kind::pod);
  for (auto entry = pods.lower_bound({ns, ""}); entry != pods.end() && entry->first.ns == ns; ++entry) {
    const Pod pod = watch::pod_from_json(*entry->second.get());
    if (!selector.matches(pod.labels)) continue;
    ++count.pods;
    count.healthy += pod.ready && !pod.deletion ? 1 : 0;
    if (const auto workload = workload_of(store, ns, pod))
      count.wanted[*workload] = Field(*store.find(*workload))["spec"]["replicas"].count(1);
  }
  return count;
}

int desired_healthy(const Field& spec, const BudgetCount& count) {
  int expected = 0;
  for (const auto& [workload, replicas] : count.wanted) expected += replicas;
  if (spec["maxUnavailable"].present())
    return std::max(0, expected - controllers::scaled_count(spec["maxUnavailable"], expected, true, 0));
  return controllers::scaled_count(spec["minAvailable"], expected, true, count.pods);
}

}  // namespace

void admit_budget(const Json& budget) {
  const Field spec = Field(budget)["spec"];
  spec["selector"].selector();
  spec["unhealthyPodEvictionPolicy"].choice({"IfHealthyBudget", "AlwaysAllow"});
  for (const char* name : {"minAvailable", "maxUnavailable"}) controllers::scaled_count(spec[name], 1, true, 0);
  if (spec["minAvailable"].present() && spec["maxUnavailable"].present())
    spec["maxUnavailable"].fail("cannot be set together with minAvailable");
}

std::optional<ApiResult> refuse_eviction(const Store& store, const Key& pod) {
  const Pod state = watch::pod_from_json(*store.find({Kind::pod, pod}));
  if (state.deletion || state.phase == Pod::Phase::pending || state.has_finished()) return std::nullopt;

  Document budget;
  for (const auto& [key, stored] : store.all(Kind::disruption_budget)) {
    const Document candidate = stored.get();
    const Field selector = Field(*candidate)["spec"]["selector"];
    if (key.ns != pod.ns || !selector.present() || !selector.selector().matches(state.labels)) continue;
    if (budget) return ApiResult{500, nullptr, "more than one PodDisruptionBudget selects " + pod.name};
    budget = candidate;
  }
  if (!budget) return std::nullopt;

  const Field spec = Field(*budget)["spec"];
  if (!state.ready && spec["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow") return std::nullopt;
  const BudgetCount count = count_selected(store, pod.ns, spec["selector"].selector());
  const int desired = desired_healthy(spec, count);
  const int left = count.healthy - (state.ready ? 1 : 0);
  if (left >= desired) return std::nullopt;
  const std::string name = watch::key_from_json(*budget).name;
  const std::string_view cause =
      Field(*budget)["metadata"]["annotations"][controllers::assist::guard_cause_annotation].text();
  if (!cause.empty())
    return ApiResult{429, nullptr, fmt::format("the disruption budget {} is waiting for {}", name, cause)};
  return ApiResult{429, nullptr,
                   fmt::format("the disruption budget {} needs {} healthy pods, and this eviction would leave {}", name,
                               desired, left)};
}

}  // namespace rollcall::embedded
