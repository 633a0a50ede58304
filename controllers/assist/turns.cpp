#include "controllers/assist/turns.hpp"

#include <algorithm>

namespace rollcall::controllers::assist {
namespace {

/// Orders the StatefulSets of a group. One that has begun to roll continues until only its leader is outdated. The
/// StatefulSet that has the leader rolls last, and the others roll in order of name.
auto rollout_order(const AssistedSet& of) {
  const int updated = of.set.replicas - of.count_outdated();
  const bool is_paused = of.policy.is_paused || updated >= of.policy.pause_after.value_or(INT32_MAX);
  const bool keeps_turn = updated > 0 && (is_paused || !of.census.outdated_others.empty());
  return std::tuple(!keeps_turn, !of.census.outdated_leaders.empty(), of.name());
}

std::optional<Blocker> wait_for_leader(const Group& group) {
  int outdated = 0;
  for (const AssistedSet& members : group.sets) {
    if (members.census.leaders > 0) return std::nullopt;
    outdated += members.count_outdated();
  }
  // With only one outdated member, the order of evictions does not matter.
  const AssistedSet& own = group.own();
  if (!own.policy.names_a_leader() || outdated <= 1) return std::nullopt;
  if (own.census.of_unknown_role > 0) {
    const auto is_unknown = [](const auto& entry) { return entry.second.role == Member::Role::unknown; };
    return Blocker{Blocker::Cause::member,
                   own.why_role_is_unknown(std::ranges::find_if(own.census.members, is_unknown)->second)};
  }
  return Blocker{Blocker::Cause::no_leader, own.policy.leader_probe ? "a leader, but no member passes leader-probe"
                                                                    : "a leader, but no member matches update-last"};
}

}  // namespace

std::optional<Blocker> find_blocker(const Group& group) {
  const AssistedSet& own = group.own();
  for (const AssistedSet& other : group.sets) {
    if (&other == &own) continue;
    const bool wants_to_roll = other.policy.rolls && other.policy.problems.empty() && other.count_outdated() > 0;
    if (wants_to_roll && rollout_order(other) < rollout_order(own))
      return Blocker{Blocker::Cause::queue, other.name() + ", of the same group, to roll first"};
    if (const std::string unavailable_reason = other.first_wait_reason(); !unavailable_reason.empty())
      return Blocker{Blocker::Cause::member, unavailable_reason + ", in the same group"};
  }
  return wait_for_leader(group);
}

}  // namespace rollcall::controllers::assist
