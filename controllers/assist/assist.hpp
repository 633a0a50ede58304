#pragma once

#include "controllers/assist/context.hpp"
#include "controllers/call.hpp"
#include "controllers/controller.hpp"

namespace rollcall::controllers::assist {

/// These roll StatefulSets, guard them against drains and grow their claims, as their annotations ask, beside whichever
/// controller creates the pods. They are apart so that a slow hook or probe delays none of the others.
std::vector<Controller> make_controllers(const Context& context, const Caller& caller);

}  // namespace rollcall::controllers::assist
