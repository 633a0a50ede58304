#pragma once

#include <string>

#include "server/cluster/settings.hpp"

namespace rollcall::commands {

struct CleanupOptions {
  /// Empty for all namespaces.
  std::string ns;
  /// The namespace of the installation that is gone, which is how it is named in its Leases.
  std::string installation;
  cluster::SourceSettings source;
};

/// `rollcall cleanup`: removes assist's drain guards and leader labels from the namespaces that no other installation
/// assists. Returns the exit code.
int cleanup(const CleanupOptions& options, const Environment& environment);

}  // namespace rollcall::commands
