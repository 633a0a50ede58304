#pragma once

#include <deque>

#include "controllers/assist/census.hpp"
#include "controllers/assist/context.hpp"
#include "controllers/assist/policy.hpp"
#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers::assist {

/// An assisted StatefulSet and the state of its members, during one pass.
struct AssistedSet {
  AssistedSet(const Ref& ref, const Context& assist_context, Census& kept, const ObjectCache& observed, WallTime time);

  /// Brings the census up to date, and has `plan` wake up when the passing of time would change it.
  void recount(const std::set<Ref>& changed, const std::vector<OtherBudget>& other_budgets, Plan& plan);

  const std::string& name() const { return set.ref.key.name; }
  const Pod& pod(const Member& member) const { return *cache.pod(member.key); }
  const History& history(const Member& member) const { return cache.history({Kind::pod, member.key}); }

  int count_outdated() const {
    return static_cast<int>(census.outdated_leaders.size() + census.outdated_others.size());
  }
  int count_absent() const { return set.replicas - static_cast<int>(census.members.size()); }
  int count_unavailable() const { return count_absent() + static_cast<int>(census.unavailable.size()); }
  /// The lowest ordinal that has no pod. It may be past the last replica.
  int64_t first_absent() const;
  /// Null if no member is terminating.
  const Member* first_terminating() const;
  /// What blocks the whole rollout, worded to follow "waiting for", or "".
  std::string obstacle() const;
  /// obstacle(), or else why some member is unavailable or missing, or "".
  std::string first_wait_reason() const;
  std::string why_role_is_unknown(const Member& member) const;

  StatefulSet set;
  Policy policy;
  const Context& context;
  Census& census;
  const ObjectCache& cache;
  WallTime now;
  /// Null until the StatefulSet's status has caught up with its spec.
  const Unstructured* newest_revision = nullptr;
  Ref newest_revision_ref;

 private:
  void recount(int ordinal, Plan& plan);
  Member inspect(const Key& key, const Pod& pod, Plan& plan) const;
  std::string why_not_settled(const Member& member, Plan& plan) const;
  bool is_lagging(const Member& member, Plan& plan) const;
  Member::Role role_of(const Member& member) const;
};

/// The StatefulSet being reconciled, and the others in its rollout group.
struct Group {
  /// `changed` has the objects that have changed since `censuses` were last used.
  Group(const Ref& ref, const Context& context, Censuses& censuses, const std::set<Ref>& changed,
        const ObjectCache& cache, WallTime now, Plan& plan);

  /// The StatefulSet being reconciled.
  const AssistedSet& own() const { return sets[own_index]; }

  /// Sorted by name.
  std::deque<AssistedSet> sets;
  size_t own_index = 0;
};

}  // namespace rollcall::controllers::assist
