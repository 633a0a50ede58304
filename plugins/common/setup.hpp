#pragma once

#include "base/text.hpp"
#include "server/config/chain_builder.hpp"
#include "server/config/plugin.hpp"

// What every directive's file needs. docs/development.md shows how to write one.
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
