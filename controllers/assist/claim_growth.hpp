#pragma once

#include "controllers/assist/policy.hpp"
#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers::assist {

/// Raises the request of one bound claim that is smaller than the policy asks, unless another is still growing.
void plan_claim_growth(const StatefulSet& set, const Policy& policy, const ObjectCache& cache, WallTime now,
                       Plan& plan);

}  // namespace rollcall::controllers::assist
