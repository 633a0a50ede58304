#pragma once

#include "embedded/cluster.hpp"
#include "zones/publish/publisher.hpp"

namespace rollcall::control {

/// The server's side of the commands.
///
///     {"do": "show"}   gives {"zone", "objects", "names": {NAME: [ADDRESS]}, "events"}
///     {"do": "delete|force-delete|ready|unready|lose", "kind", "namespace", "name", "cascade"}   gives {"object"}
watch::Json answer_request(const watch::Json& request, embedded::EmbeddedCluster& cluster,
                           const zones::Publisher& publisher, const std::string& zone);

}  // namespace rollcall::control
