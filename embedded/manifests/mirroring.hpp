#pragma once

#include "embedded/manifests/manifest.hpp"

// What the EndpointSlice mirroring controller does for a v1 Endpoints object.
namespace rollcall::embedded {

/// One for each subset and family, or none if `object` is something else. Throws FieldError.
std::vector<Json> mirrored_slices(const Json& object);

/// Drops those whose Service has a selector, since a cluster overwrites such Endpoints. Returns a warning for each.
std::vector<std::string> drop_overwritten_mirrors(std::map<Ref, Manifest>& manifests);

}  // namespace rollcall::embedded
