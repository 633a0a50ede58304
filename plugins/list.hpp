#pragma once

#include "server/config/plugin.hpp"

namespace rollcall::plugins {

/// Every directive, in the order in which they act.
std::vector<config::Plugin> all();

}  // namespace rollcall::plugins
