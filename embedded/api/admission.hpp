#pragma once

#include "embedded/api_types.hpp"

namespace rollcall::embedded {

/// Does what the API server does with a new object, as far as DNS answers depend on it: fills in defaults, and throws
/// FieldError for what the API server would reject. Cluster IPs are allocated separately.
void admit(Kind kind, Json& object);

/// Sets `object[name]`, unless it has a value.
void set_default(Json& object, const char* name, Json value);
void check_dns_label(const Field& field);

}  // namespace rollcall::embedded
