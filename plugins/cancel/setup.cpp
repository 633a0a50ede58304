#include "plugins/common/setup.hpp"

namespace rollcall::plugins::cancel_plugin {
namespace {

void parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  directive.expect_args(0, 1);
  parser.block.query_timeout = directive.args.empty() ? 5001ms : directive.duration(0);
  if (parser.block.query_timeout == 0s) directive.fail("needs a time longer than 0");
}

}  // namespace

Plugin plugin() {
  return describe_setting("cancel", /*repeatable=*/true, parse);
}

}  // namespace rollcall::plugins::cancel_plugin
