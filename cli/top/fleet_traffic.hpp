#pragma once

#include "cli/fleet/survey.hpp"
#include "cli/top/traffic.hpp"

namespace rollcall::commands {

struct FleetTraffic {
  /// Each query counts once, at the server that its client asked.
  Traffic traffic;
  /// The number of servers that answered.
  size_t servers = 0;
  /// The number of queries left out of the cluster DNS servers' samples, because a node cache had already counted them.
  int64_t relayed = 0;
};

/// Asks every server for its sample, and merges them.
FleetTraffic gather_traffic(fleet::Survey& survey);

}  // namespace rollcall::commands
