#include "plugins/common/setup.hpp"

#include "base/net/sockets.hpp"
#include "base/text.hpp"
#include "plugins/nsid/nsid.hpp"

namespace rollcall::plugins::nsid_plugin {
namespace {

std::string parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  std::string text = directive.args.empty() ? host_name() : join(directive.args, " ");
  if (text.size() > dns::classic_udp_size) directive.fail("is longer than 512 bytes");
  return text;
}

void build(const std::string& text, ChainBuilder& builder) {
  builder.add<dns::Nsid>(text);
}

}  // namespace

Plugin plugin() {
  return describe("nsid", parse, build);
}

}  // namespace rollcall::plugins::nsid_plugin
