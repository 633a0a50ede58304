#include "app/directives/directive.hpp"
#include "dns/handlers/any_refusal.hpp"

namespace rollcall::directives::any_directive {
namespace {

struct Settings {};

Settings parse(Line directive, BlockParser& parser) {
  parser.read_options(directive.exactly(0));
  return {};
}

void build(const Settings& /*settings*/, ChainBuilder& builder) {
  builder.add<dns::AnyRefusal>();
}

}  // namespace

Descriptor descriptor() {
  return describe("any", parse, build);
}

}  // namespace rollcall::directives::any_directive
