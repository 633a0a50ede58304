#pragma once

#include <string>
#include <vector>

#include "server/corefile/directive.hpp"

namespace rollcall::config {

/// These return advice to append to the error about an unknown directive or option: its modern replacement, a note that
/// Rollcall does not implement it, or the most similar name in `known`. The advice may be empty.
std::string advice_on_directive(const corefile::Directive& line, const std::vector<std::string>& known);
std::string advice_on_option(const corefile::Directive& line, const std::vector<std::string>& known);

}  // namespace rollcall::config
