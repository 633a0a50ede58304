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

/// How the cluster's DNS keeps tenants apart. That is taken from `corefile` if it is not empty, or else from
/// ROLLCALL_ISOLATE and its companions, or else from a Deployment or a ConfigMap among `objects` that sets those
/// options. Throws InputError if one of the first two is wrong.
watch::Isolation find_isolation(const std::string& corefile, const Environment& environment,
                                const diagnosis::Snapshot& objects);

}  // namespace rollcall::commands
