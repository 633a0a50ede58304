#pragma once

#include <string>

#include "plugins/common/expression/expression.hpp"
#include "plugins/common/setup.hpp"

namespace rollcall::plugins {

/// Parses the line's arguments from `first` onwards as one expression.
inline dns::Expression read_expression(Line line, size_t first, const dns::Expression::Names& names,
                                       const BlockParser& parser) {
  line.expect_args(first + 1, Directive::unlimited);
  const std::string text = join({line.args.begin() + static_cast<ptrdiff_t>(first), line.args.end()}, " ");
  dns::Expression expression = line.reading([&] { return dns::Expression(text, names); });
  for (const std::string& warning : expression.warnings()) line.tolerate(warning);
  if (text.find("server_ip") != std::string::npos && parser.block.addresses.empty())
    line.tolerate("without `bind` in the block, server_ip() is always ::");
  return expression;
}

}  // namespace rollcall::plugins
