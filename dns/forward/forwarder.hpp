#pragma once

#include <map>

#include "base/random.hpp"
#include "dns/forward/upstream.hpp"

namespace rollcall::dns {

struct ForwardPolicy {
  enum class Order { random, round_robin, sequential };

  Order order = Order::random;
  /// Replies with these codes move on to the next upstream, as network errors do.
  std::vector<Rcode> failover = {};
  /// If every upstream is down, give up instead of trying one.
  bool fail_fast = false;
  /// Bounds memory when upstreams are dead: each waiting query holds about 2 KiB.
  size_t max_concurrent = 4096;
  /// Logs every failed attempt.
  bool debug = false;
};

struct ForwarderCounters {
  Counter all_down;
  /// Written by every worker.
  std::atomic<uint64_t> rejected{0};
};

/// Gets answers from a group of upstreams. It runs on a thread apart from the workers, so a slow upstream cannot delay
/// them, and identical questions share one query whichever workers they came to.
class Forwarder {
 public:
  /// Everything that a reply may depend on.
  struct Request {
    Name name;
    Type type = Type::a;
    Class klass = Class::in;
    bool dnssec_ok = false;
    bool checking_disabled = false;

    friend auto operator<=>(const Request&, const Request&) = default;
  };

  /// The result is destroyed on `scheduler`'s thread, whichever thread drops it.
  static std::shared_ptr<Forwarder> make(std::vector<std::unique_ptr<Upstream>> upstreams, ForwardPolicy policy,
                                         std::shared_ptr<ForwarderCounters> counters, Scheduler& scheduler, Log log);

  /// Any thread may call these. A fetch needs a reservation, and the forwarder must live until it is done.
  bool reserve();
  void fetch(Request request, Transport transport, PendingLookups::Done done);

 private:
  struct Lookup {
    Transport transport;
    Instant deadline;
    std::vector<Upstream*> order;
    size_t attempts = 0;
    bool with_edns = true;
    std::vector<PendingLookups::Done> waiters = {};
    /// The best result so far, which the client gets if no attempt does better.
    UpstreamResult result = {"", Rcode::server_failure, "no upstream is healthy"};
    Handle attempt = {};
  };
  using Lookups = std::map<Request, Lookup>;

  Forwarder(std::vector<std::unique_ptr<Upstream>> upstreams, ForwardPolicy policy,
            std::shared_ptr<ForwarderCounters> counters, Scheduler& scheduler, Log log);
  std::vector<Upstream*> choose_order();
  void try_next(Lookups::iterator entry);
  /// Returns whether it is the final one.
  bool take_result(Lookups::iterator entry, Upstream& upstream, Duration took, UpstreamResult result);
  void finish(Lookups::iterator entry);

  std::vector<std::unique_ptr<Upstream>> upstreams_;
  const ForwardPolicy policy_;
  std::shared_ptr<ForwarderCounters> counters_;
  Scheduler& scheduler_;
  Log log_;
  Random random_ = Random::seeded_by_system();
  size_t turn_ = 0;
  Reply scratch_;
  Lookups lookups_;
  std::atomic<size_t> reserved_{0};
};

}  // namespace rollcall::dns
