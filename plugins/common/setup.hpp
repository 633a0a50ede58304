#pragma once

#include "base/text.hpp"
#include "server/config/chain_builder.hpp"
#include "server/config/plugin.hpp"

// The declarations that every plugin's setup.cpp needs. docs/development.md shows how to write a plugin.
namespace rollcall::plugins {

using config::BlockParser;
using config::Chain;
using config::ChainBuilder;
using config::describe;
using config::describe_setting;
using config::Directive;
using config::Line;
using config::Lines;
using config::Plugin;
using monitoring::Exposition;
using monitoring::Labels;

}  // namespace rollcall::plugins
