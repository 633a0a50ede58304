// PodDisruptionBudgets that allow no eviction, so that drains and assisted rollouts never finish.
#include <algorithm>

#include <fmt/format.h>

#include "controllers/assist/policy.hpp"
#include "controllers/plan.hpp"
#include "diagnosis/mentions/holder.hpp"
#include "diagnosis/rules.hpp"
#include "embedded/api/indexed_job.hpp"

namespace rollcall::diagnosis {
namespace {

using enum Finding::Severity;

/// Returns why the PodDisruptionBudget allows no eviction even when all of its pods are healthy, or "". Percentages
/// round up, as in the disruption controller.
std::string why_no_eviction(const SnapshotIndex& index, const Field& spec, const std::vector<Ref>& covered) {
  int64_t total = 0;
  bool is_fixed = true;
  for (const Ref& workload : covered) {
    const std::optional<int> size = index.size_of(workload);
    is_fixed &= size.has_value();
    total += size.value_or(1);
  }
  if (total == 0) return "";
  // With an autoscaler the size is unknown, and only 100% is sure to block evictions at every size.
  const int pods = is_fixed ? static_cast<int>(std::min<int64_t>(total, INT32_MAX)) : INT32_MAX;
  if (const Field most = spec["maxUnavailable"]; most.present())
    return controllers::scaled_count(most, pods, true, 0) == 0 ? "maxUnavailable is 0" : "";
  if (!spec["minAvailable"].present()) return "it has neither minAvailable nor maxUnavailable";
  const int least = controllers::scaled_count(spec["minAvailable"], pods, true, 0);
  if (least < pods) return "";
  return is_fixed ? fmt::format("minAvailable comes to {}, and the workloads here that it selects have {}", least, pods)
                  : "minAvailable is 100%";
}

/// The workloads that have pods but no replica count: Jobs, CronJobs and DaemonSets.
class UnscalableOwners {
 public:
  explicit UnscalableOwners(const Snapshot& snapshot) {
    for (const Holder& owner : Holder::all(snapshot)) unless_malformed([&] { add(owner); });
  }

  /// For maxUnavailable or a percentage, the disruption controller asks each pod's owner for its scale. If an owner has
  /// none, the controller fails and allows no eviction at all. Returns a description of such an owner, or "".
  std::string why_uncountable(const Ref& budget, const Field& spec) const {
    if (!spec["maxUnavailable"].present() && !spec["minAvailable"].is_text()) return "";
    const watch::Selector selector = spec["selector"].selector();
    for (const size_t position : by_labels_.objects_for(budget.key.ns, selector.required_labels())) {
      const auto& [name, labels] = owners_[position];
      if (selector.matches(labels))
        return fmt::format(
            "it selects the pods of {}, which has no replica count, and is blocked while any of them exists", name);
    }
    return "";
  }

 private:
  void add(const Holder& owner) {
    const std::string_view kind = owner.root["kind"].text();
    if ((kind != "Job" && kind != "CronJob" && kind != "DaemonSet") || !owner.pod_template().present()) return;
    const Key key = owner.key();
    watch::Labels labels = owner.is(Kind::job) ? embedded::labels_of_job_pods(owner.root)
                                               : owner.pod_template()["metadata"]["labels"].labels();
    by_labels_.add_object(key.ns, labels, owners_.size());
    owners_.emplace_back(fmt::format("{} {}", kind, key.to_string()), std::move(labels));
  }

  /// Each owner's kind and name, and the labels of its pods.
  std::vector<std::pair<std::string, watch::Labels>> owners_;
  watch::LabelIndex<size_t> by_labels_;
};

void check_budget(const SnapshotIndex& index, const Ref& budget, const UnscalableOwners& unscalable,
                  std::map<Ref, Ref>& budget_of, Findings& findings) {
  const Snapshot& snapshot = index.snapshot();
  const Field spec = snapshot.root(budget)["spec"];
  if (!spec["selector"].present()) return;
  const watch::Selector selector = spec["selector"].selector();
  // A pod template does not show which pods a selector on per-pod labels excludes.
  if (std::ranges::any_of(spec["selector"]["matchExpressions"].items(),
                          [](const Field& term) { return is_member_label(term["key"].text()); }))
    return;
  const std::vector<Ref> covered = index.selected_by(budget.key.ns, selector);

  std::set<Ref> overlapping;
  for (const Ref& workload : covered) {
    const auto [first, is_first] = budget_of.emplace(workload, budget);
    if (is_first || !overlapping.insert(first->second).second) continue;
    findings.push_back(
        about(snapshot, budget, "spec.selector",
              {error, "overlapping-budgets",
               fmt::format("it and {} both cover the pods of {}, and the API server cannot evict a pod that "
                           "has two PodDisruptionBudgets",
                           first->second.to_string(), workload.to_string()),
               "remove one, or narrow its selector"}));
  }

  const std::string uncountable = unscalable.why_uncountable(budget, spec);
  const std::string cause = uncountable.empty() ? why_no_eviction(index, spec, covered) : uncountable;
  if (cause.empty()) return;
  const auto assisted = std::ranges::find_if(covered, [&](const Ref& workload) {
    return workload.kind == Kind::stateful_set && controllers::assist::Policy(snapshot.root(workload)).rolls;
  });
  const bool stops_assist = assisted != covered.end();
  findings.push_back(
      about(snapshot, budget, spec["maxUnavailable"].present() ? "spec.maxUnavailable" : "spec.minAvailable",
            {stops_assist ? error : warning, "budget-blocks",
             fmt::format("it allows no eviction, so a node drain never finishes{}: {}",
                         stops_assist ? ", nor does a rollout of " + assisted->to_string() : "", cause),
             !uncountable.empty()
                 ? "give those pods labels that it does not select, or use minAvailable with a whole number"
                 : "use maxUnavailable: 1. If these pods must only ever be deleted manually, add this code to "
                   "rollcall.dev/ignore"}));
}

}  // namespace

Findings check_budgets(const SnapshotIndex& index) {
  Findings findings;
  std::map<Ref, Ref> budget_of;
  const UnscalableOwners unscalable(index.snapshot());
  for (const Ref& budget : index.snapshot().all(Kind::disruption_budget))
    unless_malformed([&] { check_budget(index, budget, unscalable, budget_of, findings); });
  return findings;
}

}  // namespace rollcall::diagnosis
