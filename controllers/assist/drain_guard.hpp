#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

bool is_drain_guard(const Meta& budget);
std::vector<Key> sets_guarded_by(const Ref& budget, const Meta& meta);
/// Whether it is a guard that no set asks for any more.
bool is_leftover_guard(const Ref& budget, const ObjectCache& cache);
std::vector<Selector> selectors_of_other_budgets(const std::string& ns, const ObjectCache& cache);

/// The PodDisruptionBudget that keeps drains to the allowance of a set, or of a whole group.
///
/// An ordinary budget counts a pod as soon as it is ready. This one names the members that have settled, and needs all
/// but the allowance to be healthy. A member that is not named is free to go, so none that lags traps a drain.
/// Rollouts evict through it too, which makes the API server the arbiter between them and drains.
class DrainGuard {
 public:
  explicit DrainGuard(const Group& group);

  /// Creates, updates or removes the budget.
  void keep(Plan& plan) const;

  /// What must happen before the rollout evicts this available member of the group's own set, or "".
  std::string obstacle_to(const Member& member) const;
  /// A group's budget lets only one member go. To take another of the same set, this plans to strike its name.
  void release(const Member& member, Plan& plan) const;
  bool covers_own_set() const;
  bool is_for_group() const { return group_.sets.size() > 1; }

 private:
  std::set<std::string> listed_names() const;
  std::set<std::string> names_to_list() const;
  int min_available() const;
  bool is_overdrawn() const;
  bool needs_release() const;

  const Group& group_;
  std::vector<const AssistedSet*> covered_;
  int size_ = 0;
  Ref ref_;
  /// Null if there is none.
  const Unstructured* budget_;
};

void plan_drain_guard(const Group& group, Plan& plan);

}  // namespace rollcall::controllers::assist
