#include "app/directives/bare_handler.hpp"
#include "dns/handlers/who_am_i.hpp"

namespace rollcall::directives::whoami_directive {

Descriptor descriptor() {
  return describe_bare_handler<dns::WhoAmI>("whoami");
}

}  // namespace rollcall::directives::whoami_directive
