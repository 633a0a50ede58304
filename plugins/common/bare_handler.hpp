#pragma once

#include "plugins/common/setup.hpp"

namespace rollcall::directives {

/// A directive that takes no arguments, and only adds its handler.
template <typename Handler>
Descriptor describe_bare_handler(std::string_view name) {
  return {name, /*repeatable=*/false, [](Lines lines, BlockParser& parser) -> config::BuildStep {
            parser.read_options(lines.front().exactly(0));
            return [](ChainBuilder& builder) { builder.add<Handler>(); };
          }};
}

}  // namespace rollcall::directives
