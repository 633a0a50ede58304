#pragma once

#include "controllers/assist/members.hpp"
#include "controllers/assist/policy.hpp"

namespace rollcall::controllers::assist {

/// Evicts the outdated members that can be spared now, and records what the rollout is waiting for.
void plan_rollout(const Members& members, const Policy& policy, Plan& plan);

}  // namespace rollcall::controllers::assist
