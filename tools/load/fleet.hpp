#pragma once

#include <functional>

#include "base/net/address.hpp"
#include "base/time.hpp"
#include "tools/load/workload.hpp"

namespace rollcall::load {

struct FleetPlan {
  /// On loopback.
  SocketAddress server;
  std::string key_file;
  size_t subscribers = 0;
  /// How many of the workload's queries each subscriber holds.
  size_t names = 0;
  /// From when all hold their names.
  Duration duration = 3s;
  /// A subscriber asks again as soon as it is told of a change, as one would whose pods never stop asking.
  bool asks_again = false;
};

/// A subscriber was told that the answer to the workload's `query` has changed.
struct Notice {
  size_t query;
  Instant time;
};

/// Simulates the caches of many nodes. Throws if one loses its subscription, or gets a wrong answer.
std::vector<Notice> run_fleet(const FleetPlan& plan, const std::vector<Probe>& probes,
                              const std::function<void()>& on_filled);

}  // namespace rollcall::load
