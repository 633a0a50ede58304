#pragma once

#include "server/config/descriptor.hpp"

namespace rollcall::directives {

/// Every directive, in the order in which they act.
std::vector<config::Descriptor> all();

}  // namespace rollcall::directives
