#pragma once

#include <string>
#include <vector>

#include "base/os/environment.hpp"

namespace rollcall::commands {

struct ProbeServerOptions {
  std::string listen;
  /// Each is `NAME=COMMAND`.
  std::vector<std::string> probes;
  /// Each is `NAME=REGEX`.
  std::vector<std::string> matches;
};

/// `rollcall probe-server`: serves the results of commands over HTTP, for databases that have no HTTP endpoint.
int probe_server(const ProbeServerOptions& options, const Environment& environment);

}  // namespace rollcall::commands
