#pragma once

#include "controllers/assist/policy.hpp"
#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers::assist {

/// Grows the PersistentVolumeClaims of one StatefulSet. It remembers which are unfinished, so that a pass looks only at
/// those and at the ones that have changed.
class ClaimGrowth {
 public:
  /// Plans to raise the request of one bound PVC that is smaller than the policy asks, unless another is still growing.
  void plan(const StatefulSet& set, const Policy& policy, const std::set<Ref>& changed, const ObjectCache& cache,
            WallTime now, Plan& plan);

 private:
  /// A member's ordinal, and an index into the policy's `claim_sizes`.
  using ClaimId = std::pair<int, size_t>;

  void classify_claims_of(std::string_view name, const StatefulSet& set, const Policy& policy,
                          const ObjectCache& cache);

  /// The StatefulSet's UID, generation and `claim-sizes` annotation. When any changes, the two sets below are rebuilt.
  std::tuple<std::string, int64_t, std::string> basis_;
  std::set<ClaimId> growing_;
  std::set<ClaimId> too_small_;
};

}  // namespace rollcall::controllers::assist
