#pragma once

#include "watch/objects/objects.hpp"

namespace rollcall::watch::local {

/// The parts of admit() for these kinds.
void admit_service(Json& service);
void admit_slice(Json& slice);

}  // namespace rollcall::watch::local
