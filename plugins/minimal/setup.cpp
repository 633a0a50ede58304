#include "plugins/common/bare_handler.hpp"
#include "plugins/minimal/minimal.hpp"

namespace rollcall::directives::minimal_directive {

Descriptor descriptor() {
  return describe_bare_handler<dns::MinimalReplies>("minimal");
}

}  // namespace rollcall::directives::minimal_directive
