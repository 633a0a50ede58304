#include "plugins/common/bare_handler.hpp"
#include "plugins/minimal/minimal.hpp"

namespace rollcall::plugins::minimal_plugin {

Plugin plugin() {
  return describe_bare_handler<dns::Minimal>("minimal");
}

}  // namespace rollcall::plugins::minimal_plugin
