#pragma once

#include "embedded/manifests/manifest.hpp"

// What the EndpointSlice mirroring controller does for a v1 Endpoints object.
namespace rollcall::embedded {

/// Returns one slice for each subset and address family, or none if `object` is not an Endpoints. Throws FieldError.
std::vector<Json> mirrored_slices(const Json& object);

/// Removes the mirrored slices whose Service has a selector, since a cluster overwrites such Endpoints. Returns a
/// warning for each.
std::vector<std::string> drop_overwritten_mirrors(std::map<Ref, Manifest>& manifests);

}  // namespace rollcall::embedded
