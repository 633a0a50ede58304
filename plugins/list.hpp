#pragma once

#include "server/config/plugin.hpp"

namespace rollcall::plugins {

/// Returns every plugin, in the order in which their handlers run.
std::vector<config::Plugin> all();

}  // namespace rollcall::plugins
