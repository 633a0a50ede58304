#pragma once

#include <string>

#include "base/os/environment.hpp"
#include "diagnosis/snapshot/snapshot.hpp"

namespace rollcall::config {
struct Config;
}

namespace rollcall::commands {

/// The rules of the first `kubernetes` directive that has `isolate`, or else rules that hide nothing.
watch::Isolation isolation_in(const config::Config& config);

/// Finds the cluster's isolation rules. They come from `corefile` if that is not empty, or else from ROLLCALL_ISOLATE
/// and the related variables, or else from a Deployment or ConfigMap among `objects` that sets those options. Throws
/// InputError if the Corefile or the variables are invalid.
watch::Isolation find_isolation(const std::string& corefile, const Environment& environment,
                                const diagnosis::Snapshot& objects);

}  // namespace rollcall::commands
