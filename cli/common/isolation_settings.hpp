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

struct FoundIsolation {
  watch::Isolation rules;
  /// Where they are set, such as `Deployment kube-system/coredns`. It is empty if `isolate` was found nowhere.
  std::string source = {};
};

/// Finds the cluster's isolation rules. They come from `corefile` if that is not empty, or else from ROLLCALL_ISOLATE
/// and the related variables, or else from a ConfigMap or a Deployment of Rollcall among `objects` that sets those
/// options. Throws InputError if the Corefile or the variables are invalid.
FoundIsolation find_isolation(const std::string& corefile, const Environment& environment,
                              const diagnosis::Snapshot& objects);

}  // namespace rollcall::commands
