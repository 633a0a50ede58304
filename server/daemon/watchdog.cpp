#include "server/daemon/watchdog.hpp"

#include <algorithm>

namespace rollcall::daemon {

void Watchdog::start(Duration interval) {
  timer_ = process_.main_loop.every(interval, [this, interval] {
    const bool was_healthy = is_healthy();
    silence_ = interval * std::max(server_.ping_workers(), ping_upstream_thread());
    if (was_healthy && !is_healthy())
      process_.log.error("a query worker has been stuck for {} s", whole_seconds(stuck_after));
  });
}

int Watchdog::ping_upstream_thread() {
  const int missed = unanswered_upstream_pings_++;
  if (missed == 0) process_.upstream_loop.post([this] { unanswered_upstream_pings_ = 0; });
  return missed;
}

monitoring::Page Watchdog::health_page() {
  // A probe is slow only when the main loop is busy, so we time the wait for that loop's next turn.
  EventLoop& loop = process_.main_loop;
  loop.post([this, &loop, asked = loop.now()] { check_durations_.record(loop.now() - asked); });
  if (is_healthy()) return {200, "OK"};
  failed_checks_.add();
  return {503, "a query worker is stuck"};
}

void Watchdog::expose(monitoring::Exposition& out) const {
  out.counter({"coredns_health_request_failures_total", "Requests for /health that failed."}, {}, failed_checks_);
  out.histogram({"coredns_health_request_duration_seconds", "Delay in serving /health."}, {}, check_durations_);
}

}  // namespace rollcall::daemon
