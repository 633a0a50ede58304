#include "controllers/assist/healing.hpp"

namespace rollcall::controllers::assist {
namespace {

/// How long a member must be down before its revision is blamed. The three cases are a revision that is being rolled
/// back, a revision that has never been good, and a StatefulSet that has never had a good revision.
constexpr Duration down_time_in_rollback = 10s;
constexpr Duration down_time_on_unproven = 2min;
constexpr Duration down_time_with_none_good = 10min;
/// A replacement pod that needs a quorum cannot become ready alone, so it delays the next replacement only this long.
constexpr Duration replacement_time = 1min;

/// Returns nothing for a member that is merely settling, as healthy members do.
std::optional<WallTime> down_since(const AssistedSet& members, const Member& member) {
  const History& history = members.history(member);
  if (!member.is_ready) return history.readiness_since;
  const auto& probe = members.policy.settled_probe;
  const History::Response* response = probe ? history.response(Call::Purpose::settled_probe, *probe) : nullptr;
  if (response == nullptr || response->outcome.verdict == CallOutcome::Verdict::yes) return std::nullopt;
  return response->since;
}

bool has_been_ready(const AssistedSet& members, const Member& member) {
  const Pod& pod = members.pod(member);
  // This covers the time before assist was watching. The kubelet first reports a pod as unready when it starts, so a
  // much later transition means that the pod has been ready.
  const bool became_ready_earlier = pod.started && pod.readiness_changed && *pod.readiness_changed > *pod.started + 5s;
  return pod.ready || members.history(member).was_ever_ready || became_ready_earlier;
}

/// How long the member must be down before it is replaced. Zero means at once, because a pod that has never been ready
/// has no writes to lose. No value means that it is never replaced.
std::optional<Duration> down_time_needed(const AssistedSet& members, const Member& member, const GoodRevisions& good) {
  const bool has_worked = has_been_ready(members, member);
  if (good.includes_newest) return has_worked ? down_time_in_rollback : 0s;
  if (member.revision == good.last || (good.last.empty() && has_worked)) return std::nullopt;
  if (good.last.empty() && members.pod(member).phase == Pod::Phase::running) return down_time_with_none_good;
  return has_worked || members.census.on_revision(member.revision).ready > 0 ? down_time_on_unproven : 0s;
}

/// Counts the members that are being evicted or recreated.
int count_being_replaced(const AssistedSet& members, Plan& plan) {
  int count = members.set.ordered ? 0 : members.count_absent();
  for (const int ordinal : members.census.unavailable) {
    const Member& member = members.census.members.at(ordinal);
    if (member.is_outdated) continue;
    const Pod& pod = members.pod(member);
    const WallTime until = pod.deletion.value_or(members.history(member).addresses_since) + replacement_time +
                           members.set.min_ready + members.context.lifetimes.address;
    if (members.now < until) plan.wake_at(until);
    if (members.now < until || !member.eviction.empty() || (!pod.deletion && pod.phase == Pod::Phase::pending)) ++count;
  }
  return count;
}

}  // namespace

Healing::Healing(const AssistedSet& members, const GoodRevisions& good, Plan& plan) {
  const int max_unavailable = members.policy.max_unavailable;
  int allowance = max_unavailable - count_being_replaced(members, plan);
  for (const int ordinal : members.census.unavailable) {
    const Member& member = members.census.members.at(ordinal);
    const auto since = member.is_outdated ? down_since(members, member) : std::nullopt;
    if (!since) continue;
    const auto needed = down_time_needed(members, member, good);
    // If the probe fails on many ready members, the probe itself may be at fault.
    const bool has_room = allowance > 0 && (!members.set.ordered || members.first_absent() > ordinal) &&
                          (!member.is_ready || members.count_unavailable() <= max_unavailable);
    if (!needed) {
      waiting_for = member.unavailable_reason + "; its revision has worked, so it is left to recover";
    } else if (members.now < *since + *needed) {
      plan.wake_at(*since + *needed);
      waiting_for = member.unavailable_reason + ", or else to be replaced at " + format_timestamp(*since + *needed);
    } else if (*needed == 0s || has_room) {
      to_replace.push_back(&member);
      --allowance;
    }
  }
}

}  // namespace rollcall::controllers::assist
