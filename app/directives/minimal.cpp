#include "app/directives/bare_handler.hpp"
#include "dns/handlers/minimal_replies.hpp"

namespace rollcall::directives::minimal_directive {

Descriptor descriptor() {
  return describe_bare_handler<dns::MinimalReplies>("minimal");
}

}  // namespace rollcall::directives::minimal_directive
