#pragma once

#include "base/loop/deadline_queue.hpp"
#include "base/metrics/histogram.hpp"
#include "dns/forward/link.hpp"
#include "dns/wire/encoder.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {

struct UpstreamCounters {
  /// Indexed by rcode.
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

/// One upstream server and its health. An error starts health probes, which continue until one gets any reply.
class Upstream {
 public:
  struct Links {
    /// Null for a server that is reached over TLS.
    std::unique_ptr<Link> udp;
    std::unique_ptr<Link> stream;

    static Links plain(EventLoop& loop, const LinkOptions& options) {
      return {make_udp_link(loop, options), make_stream_link(loop, options)};
    }
  };

  /// One query, sent once.
  struct Attempt {
    /// The question's name must outlive the attempt.
    Question question;
    uint16_t flags = 0;
    std::optional<Edns> edns;
    Transport transport = Transport::udp;
    Duration timeout;
    bool may_use_reserve = false;
    bool is_retry = false;
  };

  struct Result {
    /// The reply, or empty if none came.
    std::string message = {};
    ResponseSummary summary = {};
    /// Why no reply came.
    std::string failure = {};
  };
  using Done = std::function<void(Result)>;

  Upstream(std::string name, Links links, HealthCheck health, std::shared_ptr<UpstreamCounters> counters,
           Scheduler& scheduler);

  const std::string& name() const { return name_; }
  UpstreamCounters& counters() const { return *counters_; }
  bool has_udp() const { return links_.udp != nullptr; }
  bool is_down() const { return health_.max_fails > 0 && failed_probes_ > health_.max_fails; }
  /// Starts probing, unless that is under way.
  void suspect();

  /// Unless the handle is dropped, `done` is called within the attempt's timeout.
  [[nodiscard]] Handle ask(const Attempt& attempt, Done done);

  /// Go's text for a timeout, which the `consolidate` patterns of existing Corefiles match.
  static constexpr std::string_view timed_out = "i/o timeout";

 private:
  void probe();

  std::string name_;
  Links links_;
  HealthCheck health_;
  std::shared_ptr<UpstreamCounters> counters_;
  Scheduler& scheduler_;
  DeadlineQueue deadlines_{scheduler_};
  uint32_t failed_probes_ = 0;
  Handle probe_;
};

}  // namespace rollcall::dns
