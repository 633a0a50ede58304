#pragma once

#include "cli/explain/explanation.hpp"

namespace rollcall::explanation {

/// Follows a name whose labels end in `service, namespace` to its Service, StatefulSet, Pod and EndpointSlices. Adds
/// the checks that pass and any remarks to `result`, and returns the first check that fails.
std::optional<diagnosis::Finding> walk(const diagnosis::Snapshot& snapshot, const std::vector<std::string>& labels,
                                       Explanation& result);

}  // namespace rollcall::explanation
