#include "plugins/any/any.hpp"
#include "plugins/common/bare_handler.hpp"

namespace rollcall::directives::any_directive {

Descriptor descriptor() {
  return describe_bare_handler<dns::AnyRefusal>("any");
}

}  // namespace rollcall::directives::any_directive
