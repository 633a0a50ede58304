#pragma once

#include "watch/objects/field.hpp"

namespace rollcall::watch {

/// These read an object that has the API server's defaults, and throw FieldError if it is odd.
Key key_from_json(const Json& object);
Meta meta_from_json(const Json& object);
Service service_from_json(const Json& object, Detail detail = Detail::usual);
EndpointSlice slice_from_json(const Json& object, Detail detail = Detail::usual);
Pod pod_from_json(const Json& object);
Object object_from_json(Kind kind, const Json& object, Detail detail = Detail::usual);

}  // namespace rollcall::watch
