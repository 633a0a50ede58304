#pragma once

#include "app/cluster/cluster.hpp"
#include "app/control/socket.hpp"

namespace rollcall::control {

/// The server's side of the commands.
///
///     {"do": "show"}   gives {"zone", "objects", "names": {NAME: [ADDRESS]}, "events"}
///     {"do": "delete|force-delete|ready|unready|lose", "kind", "namespace", "name", "cascade"}   gives {"object"}
///     {"do": "get|patch", "kind", "namespace", "name", "changes"}   gives the object itself
void answer_request(Json request, cluster::Cluster& cluster, Reply reply);

}  // namespace rollcall::control
