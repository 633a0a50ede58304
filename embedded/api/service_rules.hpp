#pragma once

#include "embedded/api_types.hpp"

namespace rollcall::embedded {

/// The parts of admit() for these kinds.
void admit_service(Json& service);
void admit_slice(Json& slice);

}  // namespace rollcall::embedded
