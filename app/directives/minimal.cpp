#include "app/directives/directive.hpp"
#include "dns/handlers/minimal_replies.hpp"

namespace rollcall::directives::minimal_directive {
namespace {

struct Settings {};

Settings parse(Line directive, BlockParser& parser) {
  parser.read_options(directive.exactly(0));
  return {};
}

void build(const Settings& /*settings*/, ChainBuilder& builder) {
  builder.add<dns::MinimalReplies>();
}

}  // namespace

Descriptor descriptor() {
  return describe("minimal", parse, build);
}

}  // namespace rollcall::directives::minimal_directive
