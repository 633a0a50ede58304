#include "plugins/common/setup.hpp"

namespace rollcall::plugins::shed_plugin {
namespace {

/// CoreDNS sheds load so that goroutines do not pile up on a UDP socket. Our workers send their own replies without
/// blocking, so this directive needs no handler.
void parse(Line directive, BlockParser& parser) {
  parser.read_options(directive.exactly(0));
  for (const std::string& key : parser.source.keys) {
    if (key.find("://") != std::string::npos && !key.starts_with("dns://"))
      directive.fail("is only for plain DNS, and not for " + quote(key));
  }
}

}  // namespace

Plugin plugin() {
  return describe_setting("shed", /*repeatable=*/false, parse);
}

}  // namespace rollcall::plugins::shed_plugin
