#pragma once

#include <mutex>

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "base/random.hpp"
#include "dns/forward/admission.hpp"
#include "dns/forward/upstream_set.hpp"
#include "dns/pipeline/exchange.hpp"
#include "dns/wire/edns_options.hpp"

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
  Duration attempt_timeout = 2s;
  /// Stub resolvers wait 5 s, and should hear SERVFAIL rather than nothing.
  Duration overall_timeout = 4500ms;
  /// The UDP size that our queries advertise to upstreams.
  uint16_t udp_size = safe_udp_size;
  /// The limit on attempts that end in a network error. If it is not set, each upstream gets two.
  std::optional<size_t> max_attempts = {};
};

struct ForwarderCounters {
  /// Every worker writes these.
  Counter all_down;
  std::atomic<uint64_t> rejected{0};
};

/// Gets answers from a group of upstreams. Identical questions share one lookup, whichever workers they came to.
///
/// A lookup belongs to one thread at a time. The worker that starts it makes the first attempt, if that goes over UDP.
/// Everything else happens on the forwarder's own thread: retries, connections, and the upstreams' health.
class Forwarder {
 public:
  /// Everything that a reply may depend on.
  struct Key {
    Name name;
    Type type = Type::a;
    Class klass = Class::in;
    bool dnssec_ok = false;
    bool checking_disabled = false;
    EdnsOptions options = {};
    FlagEdits flag_edits = {};
    /// Upstreams get an OPT record only if the client sent one, since some servers mishandle it.
    bool edns = true;
    Transport transport = Transport::udp;
    /// Whether the client can make use of a truncated reply, if the whole one is not to be had.
    bool accepts_truncated = false;

    friend bool operator==(const Key&, const Key&) = default;
  };

  /// The result is destroyed on `scheduler`'s thread, whichever thread drops it.
  static std::shared_ptr<Forwarder> make(std::vector<UpstreamTarget> targets, ForwardPolicy policy,
                                         std::shared_ptr<ForwarderCounters> counters, Scheduler& scheduler);

  /// Any thread may call these. A fetch uses up an admission, and the forwarder must live until that is released.
  std::optional<Admission> admit(const Address& client, Instant now);
  /// `worker` is the caller, if that is a worker.
  void fetch(Key key, Admission admission, PendingLookups::Done done, WorkerContext* worker = nullptr);

 private:
  struct Waiter {
    Admission admission;
    PendingLookups::Done done;
  };

  using Order = boost::container::small_vector<Upstream*, 4>;

  struct Lookup {
    Lookup(Key&& asked, const Admission& first)
        : key(std::move(asked)), deadline(first.deadline), may_use_reserve(first.permit.may_use_reserve) {}

    const Key key;
    const size_t hash = std::hash<std::string_view>()(key.name.view().wire());
    const Instant deadline;
    const bool may_use_reserve;
    Order order;
    size_t attempts = 0;
    size_t failures = 0;
    /// Whether any upstream has sent anything.
    bool has_heard = false;
    bool has_truncated_reply = false;
    /// Any thread may add to these while it holds `mutex_`.
    boost::container::small_vector<Waiter, 1> waiters = {};
    /// The best result so far, which the client gets if no attempt does better.
    UpstreamResult result = {};

    /// The attempt that is under way.
    Upstream* upstream = nullptr;
    Attempt attempt = {};
    Instant asked_at = {};
    Handle query = {};

    void start_clock(Instant now) {
      asked_at = now;
      attempt.timeout = std::min(attempt.timeout, deadline - now);
    }
  };

  struct ByKey {
    size_t operator()(const Lookup* lookup) const { return lookup->hash; }
    bool operator()(const Lookup* a, const Lookup* b) const { return a == b || a->key == b->key; }
  };
  using Lookups = boost::unordered_flat_map<const Lookup*, std::shared_ptr<Lookup>, ByKey, ByKey>;

  Forwarder(std::vector<UpstreamTarget> targets, ForwardPolicy policy, std::shared_ptr<ForwarderCounters> counters,
            Scheduler& scheduler);
  /// Returns the lookup if it is new, and null if the waiter has joined one that is under way.
  Lookup* join(Key&& key, Waiter&& waiter);
  void start_on_worker(Lookup& lookup, WorkerContext& worker);
  void on_worker_result(Lookup& lookup, Attempt::Result result);
  /// Returns whether the lookup can be attempted at all. If not, its result says why.
  bool plan(Lookup& lookup, Random& random, Instant now);
  void choose_order(Order& order, Random& random);
  void prepare_attempt(Lookup& lookup) const;
  bool fails_over_on(Rcode rcode) const;
  void try_next(Lookup& lookup);
  void start_attempt(Lookup& lookup);
  void ask(Lookup& lookup);
  void on_result(Lookup& lookup, Attempt::Result result);
  void on_failure(Lookup& lookup, const Attempt::Result& result);
  void finish(Lookup& lookup);

  UpstreamSet upstreams_;
  const ForwardPolicy policy_;
  std::shared_ptr<ForwarderCounters> counters_;
  Scheduler& scheduler_;
  Random random_ = Random::seeded_by_system();
  std::atomic<size_t> turn_ = 0;
  /// The pointer that make() returned. A worker holds it during an attempt.
  std::weak_ptr<Forwarder> self_;
  /// Guards the table, but not the lookups in it.
  std::mutex mutex_;
  Lookups lookups_;
  ConcurrencyLimit limit_{policy_.max_concurrent};
};

}  // namespace rollcall::dns
