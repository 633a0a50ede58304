#include "app/directives/directive.hpp"
#include "dns/handlers/who_am_i.hpp"

namespace rollcall::directives::whoami_directive {
namespace {

struct Settings {};

Settings parse(Line directive, BlockParser& parser) {
  parser.read_options(directive.exactly(0));
  return {};
}

void build(const Settings& /*settings*/, ChainBuilder& builder) {
  builder.add<dns::WhoAmI>();
}

}  // namespace

Descriptor descriptor() {
  return describe("whoami", parse, build);
}

}  // namespace rollcall::directives::whoami_directive
