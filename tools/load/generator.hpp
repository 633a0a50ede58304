#pragma once

#include <optional>

#include "base/net/address.hpp"
#include "base/time.hpp"
#include "tools/load/workload.hpp"

namespace rollcall::load {

struct Plan {
  /// On loopback.
  SocketAddress server;
  bool tcp = false;
  /// Each has its own source port.
  size_t sockets = 64;
  /// Queries in flight on each.
  size_t window = 4;
  /// Queries a second, or 0 for as many as come back.
  size_t rate = 0;
  Duration duration = 3s;
  /// Where in the workload to begin.
  size_t offset = 0;
  /// The server is an echo, so replies are not judged.
  bool echo = false;
  /// A paced run sleeps between queries, for when latency is not being measured.
  bool patient = false;
  std::optional<Address> source = {};
};

struct Tally {
  uint64_t sent = 0;
  uint64_t right = 0;
  uint64_t wrong = 0;
  uint64_t lost = 0;
  /// Of paced runs only.
  std::vector<Duration> latencies;
};

/// Sends the workload round and round for the plan's duration or until SIGTERM, then waits for what is in flight.
Tally generate_load(const Plan& plan, const std::vector<Probe>& probes);

/// Sends UDP packets back in batches until `duration` is over: the most that any server could do.
void run_echo(const SocketAddress& address, Duration duration);

}  // namespace rollcall::load
