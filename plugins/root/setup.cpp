#include "plugins/common/setup.hpp"

#include "base/os/files.hpp"
#include "base/text.hpp"

namespace rollcall::plugins::root_plugin {
namespace {

void parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  parser.block.root = directive.exactly(1).text(0);
  if (FileVersion::of(parser.block.root) == FileVersion())
    parser.warn(directive, quote(parser.block.root) + " does not exist");
}

}  // namespace

Plugin plugin() {
  return describe_setting("root", /*repeatable=*/true, parse);
}

}  // namespace rollcall::plugins::root_plugin
