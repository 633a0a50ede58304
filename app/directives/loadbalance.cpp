#include "app/directives/directive.hpp"
#include "dns/handlers/load_balance.hpp"

namespace rollcall::directives::loadbalance_directive {
namespace {

struct Settings {};

Settings parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  if (!directive.args.empty()) directive.choice(0, {"round_robin"});
  directive.expect_args(0, 1);
  return {};
}

void build(const Settings& /*settings*/, ChainBuilder& builder) {
  builder.add<dns::LoadBalance>();
}

}  // namespace

Descriptor descriptor() {
  return describe("loadbalance", parse, build);
}

}  // namespace rollcall::directives::loadbalance_directive
