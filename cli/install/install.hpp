#pragma once

#include <string>

#include "base/os/environment.hpp"

namespace rollcall::commands {

struct InstallOptions {
  std::string folder;
};

/// `rollcall install`: copies this program into a folder, as an init container does for a database's container.
int install(const InstallOptions& options, const Environment& environment);

}  // namespace rollcall::commands
