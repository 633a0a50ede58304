#pragma once

#include "base/histogram.hpp"
#include "dns/forward/link.hpp"

namespace rollcall::dns {

struct UpstreamCounters {
  /// Indexed by rcode.
  std::array<LatencyHistogram, 16> durations;
  Counter failed_probes;
};

struct HealthCheck {
  /// A server is down after more failed probes than this. 0 turns that off.
  uint32_t max_fails = 2;
  Duration interval = 500ms;
  bool recursion_desired = true;
  Name domain = {};
  Transport transport = Transport::udp;
};

/// One upstream server and its health. An error starts probes, which go on until any reply comes.
class Upstream {
 public:
  Upstream(std::string name, std::unique_ptr<Link> link, HealthCheck health, std::shared_ptr<UpstreamCounters> counters,
           Scheduler& scheduler);

  const std::string& name() const { return name_; }
  UpstreamCounters& counters() const { return *counters_; }
  bool is_down() const { return health_.max_fails > 0 && failed_probes_ > health_.max_fails; }
  void suspect();

  /// Sends `question` under a fresh, unpredictable ID. Unless the handle is dropped, `done` is called within `timeout`.
  [[nodiscard]] Handle ask(const Question& question, uint16_t flags, const std::optional<Edns>& edns,
                           Transport transport, Duration timeout, Link::Done done);

 private:
  void probe();

  std::string name_;
  std::unique_ptr<Link> link_;
  HealthCheck health_;
  std::shared_ptr<UpstreamCounters> counters_;
  Scheduler& scheduler_;
  uint32_t failed_probes_ = 0;
  Handle probe_;
};

}  // namespace rollcall::dns
