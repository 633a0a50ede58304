#include "controllers/assist/healing.hpp"

namespace rollcall::controllers::assist {
namespace {

/// How long a member must have been down for that to count against its revision: one that the owner is undoing, one
/// that has never been good, and any while no revision of the set has been good.
constexpr Duration down_time_in_undo = 10s;
constexpr Duration down_time_on_unproven = 2min;
constexpr Duration down_time_with_none_good = 10min;
/// A replacement that needs a quorum cannot turn ready alone. So it holds up the next one only for this long.
constexpr Duration replacement_time = 1min;

/// Nothing if it is only settling, as a healthy member does.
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
  // For the time before we watched: a kubelet first reports a pod unready as it starts.
  const bool has_turned = pod.started && pod.readiness_changed && *pod.readiness_changed > *pod.started + 5s;
  return pod.ready || members.history(member).was_ever_ready || has_turned;
}

/// How long the member must be down to be replaced. With 0 it has nothing to lose, and with nothing it never is.
std::optional<Duration> down_time_needed(const AssistedSet& members, const Member& member, const GoodRevisions& good) {
  const bool has_worked = has_been_ready(members, member);
  if (good.includes_newest) return has_worked ? down_time_in_undo : 0s;
  if (member.revision == good.last || (good.last.empty() && has_worked)) return std::nullopt;
  if (good.last.empty() && members.pod(member).phase == Pod::Phase::running) return down_time_with_none_good;
  return has_worked || members.census.on_revision(member.revision).ready > 0 ? down_time_on_unproven : 0s;
}

/// Members that are on their way out or back.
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
  const int most = members.policy.max_unavailable;
  int allowance = most - count_being_replaced(members, plan);
  for (const int ordinal : members.census.unavailable) {
    const Member& member = members.census.members.at(ordinal);
    const auto since = member.is_outdated ? down_since(members, member) : std::nullopt;
    if (!since) continue;
    const auto needed = down_time_needed(members, member, good);
    // A probe that fails on many ready members may be what is wrong.
    const bool has_room = allowance > 0 && (!members.set.ordered || members.first_absent() > ordinal) &&
                          (!member.is_ready || members.count_unavailable() <= most);
    if (!needed) {
      waiting_for = member.trouble + "; its revision has worked, so it is left to recover";
    } else if (members.now < *since + *needed) {
      plan.wake_at(*since + *needed);
      waiting_for = member.trouble + ", or else to be replaced at " + format_timestamp(*since + *needed);
    } else if (*needed == 0s || has_room) {
      to_replace.push_back(&member);
      --allowance;
    }
  }
}

}  // namespace rollcall::controllers::assist
