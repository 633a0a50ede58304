#pragma once

#include "watch/objects/field.hpp"

namespace rollcall::watch {

/// Whether an invalid address, port or endpoint is left out, or makes the whole object invalid.
enum class BadParts { skip, refuse };

/// The containers in a pod's spec, followed by its sidecars, which are the init containers that always restart.
std::vector<Field> running_containers(const Field& spec);

/// These read an object that already has the API server's defaults, and throw FieldError if it is malformed.
Key key_from_json(const Json& object);
Meta meta_from_json(const Json& object);
Service service_from_json(const Json& object, Detail detail = Detail::usual, BadParts bad = BadParts::skip);
EndpointSlice slice_from_json(const Json& object, Detail detail = Detail::usual, BadParts bad = BadParts::skip);
Pod pod_from_json(const Json& object, Detail detail = Detail::usual, BadParts bad = BadParts::skip);
Object object_from_json(Kind kind, const Json& object, Detail detail = Detail::usual, BadParts bad = BadParts::skip);

}  // namespace rollcall::watch
