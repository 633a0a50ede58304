#include "plugins/list.hpp"

namespace rollcall::directives {

// As in CoreDNS, this order is that of the chain, whatever the file's is. NAME.cpp defines
// NAME_directive::descriptor().
#define ROLLCALL_FOR_EACH_DIRECTIVE(DIRECTIVE) \
  DIRECTIVE(root)                              \
  DIRECTIVE(metadata)                          \
  DIRECTIVE(cancel)                            \
  DIRECTIVE(tls)                               \
  DIRECTIVE(timeouts)                          \
  DIRECTIVE(multisocket)                       \
  DIRECTIVE(reload)                            \
  DIRECTIVE(nsid)                              \
  DIRECTIVE(bufsize)                           \
  DIRECTIVE(bind)                              \
  DIRECTIVE(debug)                             \
  DIRECTIVE(ready)                             \
  DIRECTIVE(health)                            \
  DIRECTIVE(pprof)                             \
  DIRECTIVE(shed)                              \
  DIRECTIVE(prometheus)                        \
  DIRECTIVE(errors)                            \
  DIRECTIVE(log)                               \
  DIRECTIVE(dnstap)                            \
  DIRECTIVE(local)                             \
  DIRECTIVE(dns64)                             \
  DIRECTIVE(any)                               \
  DIRECTIVE(chaos)                             \
  DIRECTIVE(loadbalance)                       \
  DIRECTIVE(tsig)                              \
  DIRECTIVE(rewrite)                           \
  DIRECTIVE(autopath)                          \
  DIRECTIVE(acl)                               \
  DIRECTIVE(cache)                             \
  DIRECTIVE(header)                            \
  DIRECTIVE(minimal)                           \
  DIRECTIVE(template)                          \
  DIRECTIVE(transfer)                          \
  DIRECTIVE(hosts)                             \
  DIRECTIVE(k8s_external)                      \
  DIRECTIVE(kubernetes)                        \
  DIRECTIVE(file)                              \
  DIRECTIVE(loop)                              \
  DIRECTIVE(forward)                           \
  DIRECTIVE(whoami)                            \
  DIRECTIVE(view)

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
