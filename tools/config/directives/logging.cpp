#include "dns/handlers/error_log.hpp"
#include "tools/config/assembly.hpp"
#include "tools/config/setup.hpp"

namespace rollcall::config {

void read_errors(const Directive& directive, Setup& setup) {
  setup.read_options(directive);
  directive.expect_args(0, 1);
  if (!directive.args.empty()) directive.choice(0, {"stdout"});
  setup.add([](Assembly& assembly) { assembly.add<dns::ErrorLog>(assembly.process.log); });
}

}  // namespace rollcall::config
