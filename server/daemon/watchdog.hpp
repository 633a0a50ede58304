#pragma once

#include <atomic>

#include "base/metrics/histogram.hpp"
#include "server/config/process.hpp"
#include "server/monitoring/http.hpp"

namespace rollcall::daemon {

/// Pings the threads that a query passes through, and answers /health.
class Watchdog {
 public:
  Watchdog(config::Process& process, dns::Server& server) : process_(process), server_(server) {}

  void start(Duration interval);
  void stop() { timer_.reset(); }

  /// Whether every thread answered the last ping.
  bool is_responsive() const { return silence_ == 0s; }
  bool is_healthy() const { return silence_ < stuck_after; }
  monitoring::Page health_page();
  void expose(monitoring::Exposition& out) const;

 private:
  static constexpr Duration stuck_after = 3s;

  int ping_upstream_thread();

  config::Process& process_;
  dns::Server& server_;
  Handle timer_;
  /// It is counted in missed pings, and not by the clock, so that pausing the whole process does not add to it.
  Duration silence_{};
  std::atomic<int> unanswered_upstream_pings_{0};
  Counter failed_checks_;
  Histogram<std::array<uint64_t, 5>{250'000, 2'500'000, 25'000'000, 250'000'000, 2'500'000'000}> check_durations_;
};

}  // namespace rollcall::daemon
