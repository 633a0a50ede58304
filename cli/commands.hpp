#pragma once

#include <string>
#include <vector>

#include "base/os/environment.hpp"

namespace rollcall::commands {

/// Runs what `arguments` ask for, and returns the exit code.
int run(const std::vector<std::string>& arguments, const Environment& environment);

}  // namespace rollcall::commands
