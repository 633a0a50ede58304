#include "plugins/list.hpp"

namespace rollcall::plugins {

// Handlers run in this order, whatever the order of the Corefile's lines. It is the order of CoreDNS's plugin.cfg.
// plugins/NAME/setup.cpp defines NAME_plugin::plugin().
#define ROLLCALL_FOR_EACH_PLUGIN(PLUGIN) \
  PLUGIN(root)                           \
  PLUGIN(metadata)                       \
  PLUGIN(cancel)                         \
  PLUGIN(tls)                            \
  PLUGIN(timeouts)                       \
  PLUGIN(multisocket)                    \
  PLUGIN(reload)                         \
  PLUGIN(nsid)                           \
  PLUGIN(bufsize)                        \
  PLUGIN(bind)                           \
  PLUGIN(debug)                          \
  PLUGIN(ready)                          \
  PLUGIN(health)                         \
  PLUGIN(pprof)                          \
  PLUGIN(shed)                           \
  PLUGIN(prometheus)                     \
  PLUGIN(errors)                         \
  PLUGIN(log)                            \
  PLUGIN(dnstap)                         \
  PLUGIN(local)                          \
  PLUGIN(dns64)                          \
  PLUGIN(any)                            \
  PLUGIN(chaos)                          \
  PLUGIN(loadbalance)                    \
  PLUGIN(tsig)                           \
  PLUGIN(rewrite)                        \
  PLUGIN(autopath)                       \
  PLUGIN(acl)                            \
  PLUGIN(cache)                          \
  PLUGIN(header)                         \
  PLUGIN(minimal)                        \
  PLUGIN(template)                       \
  PLUGIN(transfer)                       \
  PLUGIN(hosts)                          \
  PLUGIN(k8s_external)                   \
  PLUGIN(kubernetes)                     \
  PLUGIN(file)                           \
  PLUGIN(loop)                           \
  PLUGIN(forward)                        \
  PLUGIN(whoami)                         \
  PLUGIN(view)

#define ROLLCALL_DECLARE(name) \
  namespace name##_plugin {    \
    config::Plugin plugin();   \
  }
ROLLCALL_FOR_EACH_PLUGIN(ROLLCALL_DECLARE)

std::vector<config::Plugin> all() {
#define ROLLCALL_DESCRIBE(name) name##_plugin::plugin(),
  return {ROLLCALL_FOR_EACH_PLUGIN(ROLLCALL_DESCRIBE)};
}

}  // namespace rollcall::plugins
