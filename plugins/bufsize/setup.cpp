#include "plugins/common/setup.hpp"

namespace rollcall::directives::bufsize_directive {
namespace {

void parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  directive.expect_args(0, 1);
  if (!directive.args.empty()) parser.block.options.udp_size = static_cast<uint16_t>(directive.number(0, 512, 4096));
}

}  // namespace

Descriptor descriptor() {
  return describe_setting("bufsize", /*repeatable=*/false, parse);
}

}  // namespace rollcall::directives::bufsize_directive
