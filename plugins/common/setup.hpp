#pragma once

#include "base/text.hpp"
#include "server/config/chain_builder.hpp"
#include "server/config/descriptor.hpp"

// What every directive's file needs. docs/development.md shows how to write one.
namespace rollcall::directives {

using config::BlockParser;
using config::Chain;
using config::ChainBuilder;
using config::describe;
using config::describe_setting;
using config::Descriptor;
using config::Directive;
using config::Line;
using config::Lines;
using monitoring::Exposition;
using monitoring::Labels;

}  // namespace rollcall::directives
