#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

bool is_drain_guard(const Meta& budget);
std::vector<Key> sets_guarded_by(const Ref& budget, const Meta& meta);
/// Whether the PDB is a drain guard that no StatefulSet asks for any more.
bool is_leftover_guard(const Ref& budget, const ObjectCache& cache);
std::vector<Selector> selectors_of_other_budgets(const std::string& ns, const ObjectCache& cache);

/// The *drain guard*: a PodDisruptionBudget that limits node drains to the `max-unavailable` of a StatefulSet, or to
/// one pod of a whole rollout group.
///
/// An ordinary PDB counts a pod as healthy as soon as it is ready. The guard instead selects the settled members by
/// name, and its `minAvailable` is the replica count less the allowance. A member that is not selected can always be
/// evicted, so a lagging member never blocks a drain. Rollouts use the Eviction API too, so the API server arbitrates
/// between rollouts and drains.
class DrainGuard {
 public:
  explicit DrainGuard(const Group& group);

  /// Plans to create, update or delete the PDB.
  void reconcile(Plan& plan) const;

  /// What the rollout must wait for before it evicts this available member, or "".
  std::string obstacle_to(const Member& member) const;
  /// A group's PDB allows only one eviction. So that the rollout can evict a further member of the same StatefulSet,
  /// this plans to remove that member from the PDB's selector.
  void exempt(const Member& member, Plan& plan) const;
  bool covers_own_set() const;
  bool is_for_group() const { return group_.sets.size() > 1; }

 private:
  std::set<std::string> listed_names() const;
  std::set<std::string> names_to_list() const;
  int min_available() const;
  bool exceeds_allowance() const;
  bool needs_exemption() const;

  const Group& group_;
  /// The StatefulSets that the PDB covers, and their total replica count.
  std::vector<const AssistedSet*> covered_;
  int size_ = 0;
  Ref ref_;
  /// The existing PDB, or null.
  const Unstructured* budget_;
};

void plan_drain_guard(const Group& group, Plan& plan);

}  // namespace rollcall::controllers::assist
