#pragma once

#include "controllers/api_types.hpp"

namespace rollcall::controllers {

/// Whether `served` is `stored` plus fields that the API server fills in by default. Each is a pod template, or a
/// document that holds one. The built-in controller makes the same comparison before it creates a revision.
bool differs_only_by_defaults(const Json& stored, const Json& served);

}  // namespace rollcall::controllers
