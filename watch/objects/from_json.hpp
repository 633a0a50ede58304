#pragma once

#include "watch/objects/field.hpp"

namespace rollcall::watch {

/// Whether an invalid address, port or endpoint is left out, or makes the whole object invalid.
enum class BadParts { skip, refuse };

/// The containers in a pod's spec, followed by its sidecars, which are the init containers that always restart.
std::vector<Field> running_containers(const Field& spec);

/// Returns a reader of a Document or a PackedDocument, and nothing for any other form.
std::optional<Field> whole_object(const Object& object);

/// These read an object that already has the API server's defaults, and throw FieldError if it is malformed.
Key key_from_json(const Field& object);
/// Returns the owner that is the object's controller. This is several times quicker than meta_from_json().
std::optional<Owner> controller_from_json(const Field& object);
Meta meta_from_json(const Field& object);
Service service_from_json(const Field& object, Detail detail = Detail::usual, BadParts bad = BadParts::skip);
EndpointSlice slice_from_json(const Field& root, Detail detail = Detail::usual, BadParts bad = BadParts::skip);
Pod pod_from_json(const Field& object, Detail detail = Detail::usual, BadParts bad = BadParts::skip);
Object object_from_json(Kind kind, const Field& object, Detail detail = Detail::usual, BadParts bad = BadParts::skip);

}  // namespace rollcall::watch
