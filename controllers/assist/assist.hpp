#pragma once

#include "controllers/assist/context.hpp"
#include "controllers/call.hpp"
#include "controllers/controller.hpp"

namespace rollcall::controllers::assist {

/// Makes the controllers of *assist*. As a StatefulSet's annotations ask, they roll it out, guard it against node
/// drains and grow its PersistentVolumeClaims, while another controller creates its pods. They are separate controllers
/// so that a slow hook or probe delays none of the others.
std::vector<Controller> make_controllers(const Context& context, const Caller& caller);

}  // namespace rollcall::controllers::assist
