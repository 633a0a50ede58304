#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "dns/pipeline/traffic_sample.hpp"
#include "watch/objects/field.hpp"

namespace rollcall::commands {

/// A sample of the queries that one server, or several, have answered.
struct Traffic {
  struct Query {
    Address client;
    /// Escaped, in lower case, and without the final dot unless it is the root.
    std::string name;
    dns::TrafficSample::Result result = {};
    bool is_relayed = false;
    /// How many queries this one stands for.
    double weight = 1;
  };

  /// What `isolate LABEL observe` has counted for one pair of namespaces, since the server started.
  struct WouldHide {
    int64_t lookups = 0;
    int64_t seconds_ago = INT64_MAX;

    void add(const WouldHide& more) {
      lookups += more.lookups;
      seconds_ago = std::min(seconds_ago, more.seconds_ago);
    }
  };

  /// From a server's reply to `top`. Throws watch::FieldError.
  static Traffic from_json(const watch::Field& reply);

  int64_t seconds = 0;
  /// The cluster's domain, or "" if the server does not know it.
  std::string zone;
  /// `namespace/name`, where it is known.
  std::map<Address, std::string> pods;
  std::vector<Query> queries;
  /// Keyed by the asking and the asked namespace.
  std::map<std::pair<std::string, std::string>, WouldHide> would_hide = {};
};

}  // namespace rollcall::commands
