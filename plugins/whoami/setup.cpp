#include "plugins/common/bare_handler.hpp"
#include "plugins/whoami/whoami.hpp"

namespace rollcall::directives::whoami_directive {

Descriptor descriptor() {
  return describe_bare_handler<dns::WhoAmI>("whoami");
}

}  // namespace rollcall::directives::whoami_directive
