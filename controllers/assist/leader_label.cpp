#include "controllers/assist/leader_label.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace rollcall::controllers::assist {
namespace {

constexpr int http_forbidden = 403;
/// The permission is optional, so a refusal for lack of it may last for ever and is retried slowly.
constexpr Duration forbidden_label_retry = 10s;
constexpr Duration failed_label_retry = 500ms;

bool has_leader_label(const Pod& pod) {
  return pod.labels.find(leader_label) == "true";
}

/// What is known of a pod's claim to lead. Of two claims, the one that sorts first is the stronger.
struct LeaderClaim {
  /// After assist restarts, the labelled pod is `unprobed`. It keeps the label until it has been asked.
  enum class Standing { labelled, unprobed, unlabelled, none };

  Standing standing = Standing::none;
  WallTime since = {};

  friend auto operator<=>(const LeaderClaim&, const LeaderClaim&) = default;
};

LeaderClaim claim_to_lead(const Key& key, const Policy& policy, const ObjectCache& cache) {
  using enum LeaderClaim::Standing;
  const Pod& pod = *cache.pod(key);
  if (!policy.rolls || !policy.leader_probe || !pod.ready || pod.deletion) return {};
  const History::Response* response =
      cache.history({Kind::pod, key}).response(Call::Purpose::leader_probe, *policy.leader_probe);
  if (response == nullptr) return {has_leader_label(pod) ? unprobed : none};
  if (response->outcome.verdict != CallOutcome::Verdict::yes) return {};
  return {has_leader_label(pod) ? labelled : unlabelled, response->since};
}

/// Returns false if the change must wait, because it was refused a moment ago.
bool plan_label_change(const Key& key, const Json& value, const ObjectCache& cache, WallTime now, Plan& plan) {
  const Ref ref{Kind::pod, key};
  if (const auto& refusal = cache.history(ref).label_refusal) {
    if (value.is_null()) {
      plan.events.push_back({"StaleLeaderLabel",
                             fmt::format("cannot remove {} from {}: {}", leader_label, key.name, refusal->message),
                             true});
    }
    const WallTime due = refusal->when + (refusal->code == http_forbidden ? forbidden_label_retry : failed_label_retry);
    if (now < due) {
      plan.wake_at(due);
      return false;
    }
  }
  plan.patch(ref, *cache.pod(key), {{"metadata", {{"labels", {{leader_label, value}}}}}});
  plan.steps.back().request.uid = cache.pod(key)->uid;
  plan.steps.back().may_be_refused = true;
  return true;
}

}  // namespace

std::string why_label_is_wrong(const Key& key, const Policy& policy, const ObjectCache& cache) {
  const auto& refusal = cache.history({Kind::pod, key}).label_refusal;
  const bool is_labelled = has_leader_label(*cache.pod(key));
  if (!refusal || is_labelled == (claim_to_lead(key, policy, cache).standing != LeaderClaim::Standing::none)) return "";
  // An admission policy's refusal may have the same code, and its own message says more.
  const bool lacks_permission =
      refusal->code == http_forbidden && refusal->message.find("cannot patch") != std::string::npos;
  return fmt::format("{} {} the label {}, because {}", key.name, is_labelled ? "wrongly keeps" : "leads but lacks",
                     leader_label,
                     lacks_permission ? "assist may not patch pods. If a Service should select the leader, set the "
                                        "chart's controller.leaderLabel"
                                      : "the API server refused the change: " + refusal->message);
}

void LeaderLabel::plan(const Ref& ref, const std::set<Ref>& changed, const ObjectCache& cache, WallTime now,
                       Plan& plan) {
  const Unstructured& set = *cache.unstructured(ref);
  if (set_uid_ != set.uid) {
    set_uid_ = set.uid;
    for (const Key& key : cache.owned(Kind::pod, ref.key.ns, set.uid)) candidates_.insert(key);
  }
  for (const Ref& each : changed) candidates_.insert(each.key);

  const Policy policy(set.root());
  const Selector selector = set.root()["spec"]["selector"].selector();
  std::optional<Key> leader;
  LeaderClaim strongest;
  std::erase_if(candidates_, [&](const Key& key) {
    const Pod* pod = cache.pod(key);
    if (pod == nullptr || (pod->controller() != nullptr && !pod->is_controlled_by(set.uid))) return true;
    // A pod that the StatefulSet has released is no longer probed, so its last result does not count.
    const LeaderClaim claim = selector.matches(pod->labels) ? claim_to_lead(key, policy, cache) : LeaderClaim();
    if (claim < strongest) {
      strongest = claim;
      leader = key;
    }
    return claim.standing == LeaderClaim::Standing::none && !has_leader_label(*pod);
  });

  // The label is removed first, and a failed step ends the plan, so that a Service never selects two primaries.
  for (const Key& key : candidates_) {
    if (key != leader && has_leader_label(*cache.pod(key)) && !plan_label_change(key, nullptr, cache, now, plan))
      return;
  }
  if (leader && !has_leader_label(*cache.pod(*leader))) plan_label_change(*leader, "true", cache, now, plan);
}

}  // namespace rollcall::controllers::assist
