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
  /// Probes that have failed since the last reply to one.
  Counter failed_probes_in_a_row;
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
    /// Its name must outlive the attempt.
    Question question;
    uint16_t flags = 0;
    std::optional<Edns> edns;
    Transport transport = Transport::udp;
    Duration timeout;
    bool may_use_reserve = false;
    bool is_retry = false;
  };

  struct Result {
    /// Empty if nothing came.
    std::string message = {};
    ResponseSummary summary = {};
    /// Why nothing came.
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

  /// Go's words, which `consolidate` patterns look for.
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
