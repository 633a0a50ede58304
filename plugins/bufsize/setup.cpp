#include "plugins/common/setup.hpp"

namespace rollcall::plugins::bufsize_plugin {
namespace {

void parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  directive.expect_args(0, 1);
  parser.block.options.udp_limit =
      directive.args.empty() ? dns::safe_udp_size : static_cast<uint16_t>(directive.number(0, 512, 4096));
}

}  // namespace

Plugin plugin() {
  return describe_setting("bufsize", /*repeatable=*/false, parse, {.merge = config::keep_first});
}

}  // namespace rollcall::plugins::bufsize_plugin
