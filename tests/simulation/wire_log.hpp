#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "simulation/replica.hpp"

namespace rollcall::simulation {

/// A DNS reply, as the oracle reads it.
struct ReadReply {
  std::string name;
  Answer answer;
  uint32_t ttl = 0;

  static ReadReply from_wire(std::string_view message);
};

/// What has crossed the network to one run of a node cache. The oracle knows nothing else about that cache.
struct WireLog {
  struct Connection {
    struct Delivery {
      Instant sent;
      Instant received;
    };
    /// It may have waited in the replica for a while, and taken the place of the invalidations of that time.
    struct TotalInvalidation {
      Instant earliest;
      Instant sent;
    };
    Instant opened;
    std::vector<Delivery> deliveries = {};
    /// When the replica told the node cache to forget everything.
    std::vector<TotalInvalidation> total_invalidations = {};

    /// When the newest message that the node cache had read by `time` was sent.
    Instant heard_until(Instant time) const;
  };
  /// A reply that a replica made for the node cache.
  struct Fetch {
    Instant time;
    const Replica* replica;
    /// The replica's snapshot at that time.
    size_t snapshot;
    /// Null for an ordinary query.
    const Connection* connection;
    Answer answer = {};
  };

  /// Takes the name and the answer from `reply`.
  void add_fetch(Fetch fetch, std::string_view reply);

  std::deque<Connection> connections;
  /// By name, oldest first.
  std::map<std::string, std::vector<Fetch>> fetches;
  /// The last time at which it is known to have been subscribed to a replica that had data, and to one that isolates.
  Instant last_subscribed = {};
  Instant last_isolated = {};
};

}  // namespace rollcall::simulation
