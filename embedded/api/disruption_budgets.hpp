#pragma once

#include "embedded/api/store.hpp"

namespace rollcall::embedded {

/// Throws FieldError.
void admit_budget(const Json& budget);

/// Returns the response with which a real cluster would refuse to evict this existing pod, or nothing if it would allow
/// that. PDBs have no status here: each is evaluated when it is needed.
std::optional<ApiResult> refuse_eviction(const Store& store, const Key& pod);

}  // namespace rollcall::embedded
