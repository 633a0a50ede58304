#pragma once

#include "plugins/common/setup.hpp"

namespace rollcall::plugins {

/// Makes a plugin whose directive takes no arguments, and that only adds a handler.
template <typename Handler>
Plugin describe_bare_handler(std::string_view name) {
  return {name,
          /*repeatable=*/false,
          [](Lines lines, BlockParser& parser) -> config::BuildStep {
            parser.read_options(lines.front().exactly(0));
            return [](ChainBuilder& builder) { builder.add<Handler>(); };
          },
          {.merge = config::keep_first}};
}

}  // namespace rollcall::plugins
