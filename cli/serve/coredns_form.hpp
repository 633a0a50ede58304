#pragma once

#include <string>
#include <vector>

#include "base/os/environment.hpp"

namespace rollcall::commands {

/// `rollcall [-conf Corefile] ...`, with CoreDNS's flags in Go's syntax. Returns the exit code.
int run_as_coredns(const std::vector<std::string>& arguments, const Environment& environment);

}  // namespace rollcall::commands
