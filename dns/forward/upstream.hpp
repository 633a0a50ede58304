#pragma once

#include <atomic>

#include "base/metrics/histogram.hpp"
#include "dns/forward/attempt.hpp"

namespace rollcall::dns {

struct UpstreamCounters {
  /// Indexed by rcode. Workers write these too.
  std::array<LatencyHistogram, 16> durations;
  Counter timeouts;
  Counter failed_probes;
  /// The health probes that have failed since one was last answered.
  Counter failed_probes_in_a_row;
};

struct HealthCheck {
  /// A server is marked down once more probes than this have failed. 0 turns health checks off.
  uint32_t max_fails = 2;
  Duration interval = 500ms;
  bool recursion_desired = true;
  Name domain = {};
  Transport transport = Transport::udp;
};

/// One upstream server and its health. An error starts health probes, which continue until one gets any reply. It
/// lives on one event loop, but any thread may call its const functions.
class Upstream {
 public:
  struct Links {
    /// Null for a server that is reached over TLS.
    std::unique_ptr<Link> udp;
    std::unique_ptr<Link> stream;
    /// If set, workers may open UDP links of their own with these options.
    std::shared_ptr<const LinkOptions> for_workers = {};

    static Links plain(EventLoop& loop, const LinkOptions& options) {
      return {make_udp_link(loop, options), make_stream_link(loop, options)};
    }
  };

  Upstream(std::string name, Links links, HealthCheck health, std::shared_ptr<UpstreamCounters> counters,
           Scheduler& scheduler);

  const std::string& name() const { return name_; }
  UpstreamCounters& counters() const { return *counters_; }
  bool has_udp() const { return links_.udp != nullptr; }
  const std::shared_ptr<const LinkOptions>& options_for_workers() const { return links_.for_workers; }
  bool is_down() const { return health_.max_fails > 0 && failed_probes_ > health_.max_fails; }
  /// Starts probing, unless that is under way.
  void suspect();

  /// Unless the handle is dropped, `done` is called within the attempt's timeout.
  [[nodiscard]] Handle ask(const Attempt& attempt, Attempt::Done done);

 private:
  void probe();

  std::string name_;
  Links links_;
  HealthCheck health_;
  std::shared_ptr<UpstreamCounters> counters_;
  Scheduler& scheduler_;
  DeadlineQueue deadlines_{scheduler_};
  std::atomic<uint32_t> failed_probes_ = 0;
  Handle probe_;
};

}  // namespace rollcall::dns
