#include "dns/handlers/load_balance.hpp"
#include "tools/config/assembly.hpp"
#include "tools/config/setup.hpp"

namespace rollcall::config {

void read_loadbalance(const Directive& directive, Setup& setup) {
  setup.read_options(directive);
  if (!directive.args.empty()) directive.choice(0, {"round_robin"});
  directive.expect_args(0, 1);
  setup.add([](Assembly& assembly) { assembly.add<dns::LoadBalance>(); });
}

}  // namespace rollcall::config
