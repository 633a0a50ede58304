#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// While the guard allows fewer evictions than usual, this annotation on it says why, worded to follow "waiting for".
constexpr std::string_view guard_cause_annotation = "rollcall.dev/waiting-for";

std::vector<Key> sets_guarded_by(const Ref& budget, const Meta& meta);
/// Whether the PDB is a drain guard that nothing needs any more. While only stray pods need it, `plan` is told to look
/// again.
bool is_leftover_guard(const Ref& budget, const ObjectCache& cache, WallTime now, Plan& plan);
/// If every StatefulSet of this drain guard has been deleted and has left its pods running, plans to refuse the
/// eviction of all of them that are ready. Nothing probes or replaces such pods, and a plain PDB refuses too.
void plan_orphaned_guard(const Ref& budget, const ObjectCache& cache, Plan& plan);
std::vector<OtherBudget> other_budgets_in(const std::string& ns, const ObjectCache& cache);
/// Says which PDBs protect the StatefulSet in place of a drain guard, or returns "".
std::string describe_other_budgets(const AssistedSet& members);

/// The *drain guard*: a PodDisruptionBudget that limits node drains to the `max-unavailable` of a StatefulSet, or to
/// one pod of a whole rollout group.
///
/// An ordinary PDB counts a pod as healthy as soon as it is ready. The guard raises `minAvailable` for each pod that
/// has not settled. It selects every ordinal by name, even one whose pod is missing, so it is still as strict as an
/// ordinary PDB if assist stops. Only a lagging pod is left out, so that it cannot block a drain. Rollouts use the
/// Eviction API too, so the API server arbitrates between rollouts and drains.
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
  /// What the PDB should say.
  struct Terms {
    std::set<std::string> names;
    int min_available = 0;
    std::string cause = {};
  };

  Terms terms() const;
  bool is_up_to_date(const Terms& wanted) const;
  std::string why_all_must_stay() const;
  void write(const Terms& wanted, Plan& plan) const;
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
