#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// Plans to evict those outdated members of the StatefulSet that can be spared now, and to record what the rollout is
/// waiting for.
void plan_rollout(const Group& group, Plan& plan);

}  // namespace rollcall::controllers::assist
