#include "plugins/common/bare_handler.hpp"
#include "plugins/whoami/whoami.hpp"

namespace rollcall::plugins::whoami_plugin {

Plugin plugin() {
  return describe_bare_handler<dns::WhoAmI>("whoami");
}

}  // namespace rollcall::plugins::whoami_plugin
