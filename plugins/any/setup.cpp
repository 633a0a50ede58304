#include "plugins/any/any.hpp"
#include "plugins/common/bare_handler.hpp"

namespace rollcall::plugins::any_plugin {

Plugin plugin() {
  return describe_bare_handler<dns::Any>("any");
}

}  // namespace rollcall::plugins::any_plugin
