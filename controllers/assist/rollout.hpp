#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// Evicts the outdated members of the group's own set that can be spared now, and records what it is waiting for.
void plan_rollout(const Group& group, Plan& plan);

}  // namespace rollcall::controllers::assist
