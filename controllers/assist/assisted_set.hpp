#pragma once

#include <deque>

#include "controllers/assist/census.hpp"
#include "controllers/assist/context.hpp"
#include "controllers/assist/policy.hpp"
#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers::assist {

/// How a set's members stand at one moment.
struct AssistedSet {
  AssistedSet(const Ref& ref, const Context& surroundings, Census& kept, const ObjectCache& observed, WallTime time);

  /// Brings the census up to date. Tells `plan` to wake when it would change by itself.
  void recount(const std::set<Ref>& changed, const std::vector<Selector>& other_budgets, Plan& plan);

  const std::string& name() const { return set.ref.key.name; }
  const Pod& pod(const Member& member) const { return *cache.pod(member.key); }
  const History& history(const Member& member) const { return cache.history({Kind::pod, member.key}); }

  int count_outdated() const {
    return static_cast<int>(census.outdated_leaders.size() + census.outdated_others.size());
  }
  int count_absent() const { return set.replicas - static_cast<int>(census.members.size()); }
  int count_unavailable() const { return count_absent() + static_cast<int>(census.unavailable.size()); }
  /// The lowest ordinal that has no pod. It may be past the set's range.
  int64_t first_absent() const;
  /// What holds up the whole set, in the form of a Member's trouble. Empty if nothing does.
  std::string obstacle() const;
  /// The same, or else why the set is not whole.
  std::string first_trouble() const;
  std::string why_role_is_unknown(const Member& member) const;

  StatefulSet set;
  Policy policy;
  const Context& context;
  Census& census;
  const ObjectCache& cache;
  WallTime now;
  /// Null until the set's status has caught up with its spec.
  const Unstructured* newest_revision = nullptr;
  Ref newest_revision_ref;

 private:
  void recount(int ordinal, Plan& plan);
  Member inspect(const Key& key, const Pod& pod, Plan& plan) const;
  std::string trouble_of_ready(const Member& member, Plan& plan) const;
  Member::Role role_of(const Member& member) const;
};

/// A set, and the others of its rollout group.
struct Group {
  /// `changed` is what has since `censuses` were last used.
  Group(const Ref& ref, const Context& context, Censuses& censuses, const std::set<Ref>& changed,
        const ObjectCache& cache, WallTime now, Plan& plan);

  const AssistedSet& own() const { return sets[own_index]; }

  /// By name.
  std::deque<AssistedSet> sets;
  size_t own_index = 0;
};

}  // namespace rollcall::controllers::assist
