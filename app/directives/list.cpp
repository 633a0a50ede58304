#include "app/directives/list.hpp"

namespace rollcall::directives {

// As in CoreDNS, this order is that of the chain, whatever the file's is. NAME.cpp defines
// NAME_directive::descriptor().
#define ROLLCALL_FOR_EACH_DIRECTIVE(DIRECTIVE) \
  DIRECTIVE(multisocket)                       \
  DIRECTIVE(reload)                            \
  DIRECTIVE(bufsize)                           \
  DIRECTIVE(bind)                              \
  DIRECTIVE(debug)                             \
  DIRECTIVE(ready)                             \
  DIRECTIVE(health)                            \
  DIRECTIVE(prometheus)                        \
  DIRECTIVE(errors)                            \
  DIRECTIVE(log)                               \
  DIRECTIVE(chaos)                             \
  DIRECTIVE(loadbalance)                       \
  DIRECTIVE(rewrite)                           \
  DIRECTIVE(autopath)                          \
  DIRECTIVE(acl)                               \
  DIRECTIVE(cache)                             \
  DIRECTIVE(template)                          \
  DIRECTIVE(hosts)                             \
  DIRECTIVE(kubernetes)                        \
  DIRECTIVE(file)                              \
  DIRECTIVE(loop)                              \
  DIRECTIVE(forward)

#define ROLLCALL_DECLARE(name)       \
  namespace name##_directive {       \
    config::Descriptor descriptor(); \
  }
ROLLCALL_FOR_EACH_DIRECTIVE(ROLLCALL_DECLARE)

std::vector<config::Descriptor> all() {
#define ROLLCALL_DESCRIBE(name) name##_directive::descriptor(),
  return {ROLLCALL_FOR_EACH_DIRECTIVE(ROLLCALL_DESCRIBE)};
}

}  // namespace rollcall::directives
