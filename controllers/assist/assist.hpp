#pragma once

#include "controllers/assist/name_lifetimes.hpp"
#include "controllers/controller.hpp"

namespace rollcall::controllers::assist {

/// Rolls StatefulSets and grows their claims, as their annotations ask, beside whichever controller creates the pods.
/// It refers to `lifetimes`, which a reload may change.
Controller make_controller(const NameLifetimes& lifetimes);

}  // namespace rollcall::controllers::assist
