#pragma once

#include <array>
#include <atomic>
#include <list>

#include "base/limits/concurrency_limit.hpp"
#include "base/log/log.hpp"
#include "base/metrics/counter.hpp"
#include "base/random.hpp"
#include "dns/pipeline/pending_lookups.hpp"
#include "dns/subscription/node/replica_connection.hpp"
#include "dns/subscription/protocol/key_ring.hpp"

namespace rollcall::dns {

/// What came with a central server's reply.
struct RelayedAnswer {
  dso::AnswerHead head;
  /// When the query was sent, by the clock and by Subscription's sequence.
  Instant asked_at;
  uint64_t sequence = 0;
};

/// A node's subscription to the cluster's DNS. It keeps one connection to one replica, and moves to another when that
/// is lost, silent, stopping or overloaded. Queries that were under way are sent again.
///
/// It works on one scheduler. Any thread may call the public functions.
class Subscription {
 public:
  enum class State {
    connecting,
    subscribed,
    /// Subscribed, with no key, or with one that the server does not know. The server sees the node and not its pods.
    anonymous,
    key_refused,
    /// Subscribed with no key to a server that isolates tenants, so the pods see only shared names.
    needs_key,
    /// The server does not take subscriptions.
    plain,
    unreachable,
  };
  static constexpr std::array state_names{"connecting", "subscribed", "anonymous",  "key-refused",
                                          "needs-key",  "plain",      "unreachable"};

  /// A simulation shrinks these, so that a short history reaches them.
  struct Limits {
    uint16_t message_ids = UINT16_MAX - 2;
    Duration rebalance_interval = 5min;
    uint32_t rebalance_margin = 16;
  };

  /// `connect` may reach another replica each time. The result is destroyed on `scheduler`.
  static std::shared_ptr<Subscription> start(std::string name, ReplicaConnection::Connect connect, const KeyRing& keys,
                                             Scheduler& scheduler, Random random, Log log, Limits limits);

  const std::string& name() const { return name_; }
  State state() const { return state_; }
  /// Whether to send ordinary queries instead. A node with a key does that only if it must, since they lose the pod's
  /// address.
  bool is_bypassed() const { return state_ == State::plain || (state_ == State::unreachable && !has_key_); }
  uint64_t invalidations() const { return invalidations_.get(); }

  /// Every change before this time has been reported. Read it before calling holds().
  Instant confirmed_at() const { return confirmed_at_; }
  /// Whether none of `tags` has been invalidated since a query was sent at `sequence`.
  bool holds(uint64_t sequence, std::span<const Tag> tags) const {
    return all_invalidated_at_ <= sequence && std::ranges::all_of(tags, [&](Tag tag) {
             return invalidated_at_[tag % invalidated_at_.size()] <= sequence;
           });
  }

  /// Whether a reply to a query sent at `sequence` may show a name that the server has since begun to hide.
  bool predates_isolation(uint64_t sequence) const { return sequence < isolated_at_; }

  using Permit = ConcurrencyLimit::Permit;
  std::optional<Permit> admit(const Address& client) { return limit_.acquire(client); }
  /// `query` is a RelayedQuery. With `has_stale_answer` it fails as soon as no replica can be reached, and otherwise
  /// waits some seconds more. It uses up the permit.
  void fetch(std::string query, bool has_stale_answer, Permit permit, PendingLookups::Done done);

 private:
  struct Pending {
    std::string query;
    bool has_stale_answer;
    Permit permit;
    PendingLookups::Done done;
    Instant since;
    Instant sent_at = {};
    uint64_t sequence = 0;
  };
  using Links = std::list<ReplicaConnection>;

  /// Looking for a replica, because there is none that answers.
  struct Search {
    Instant since;
    int failures = 0;
    /// Of servers that answered, but not as a central server does.
    int refusals = 0;
  };

  Subscription(std::string name, ReplicaConnection::Connect connect, const KeyRing& keys, Scheduler& scheduler,
               Random random, Log log, Limits limits);

  void begin_search();
  void continue_search();
  void look_for_better_after(Duration least, Duration most);
  void open_link();
  void on_status(Links::iterator link, Instant confirmed_at);
  void on_closed(Links::iterator link, const std::string& cause, bool is_plain);
  bool is_better(const dso::Status& offered) const;
  void switch_to(Links::iterator link);
  void go_plain();
  void set_state(State state);

  void send(uint16_t id, Pending& pending);
  void on_answer(uint16_t id, const dso::AnswerHead& head, std::string_view reply);
  void finish(uint16_t id, UpstreamResult result);
  bool should_give_up(const Pending& pending) const;
  void fail_hopeless();
  void invalidate(std::span<const Tag> tags);

  std::string name_;
  ReplicaConnection::Connect connect_;
  const KeyRing& keys_;
  const bool has_key_ = !keys_.empty();
  Scheduler& scheduler_;
  Log log_;
  Random random_;
  Limits limits_;

  Links links_;
  /// The one of `links_` that carries the queries. The others are candidates.
  ReplicaConnection* current_ = nullptr;
  std::optional<Search> search_;
  std::string last_failure_ = "it does not answer";
  Duration plain_backoff_{};
  bool is_leaving_ = false;
  bool server_isolates_ = false;
  Handle timer_;

  ConcurrencyLimit limit_{16384};
  std::map<uint16_t, Pending> pending_;
  uint16_t last_id_ = 0;
  uint64_t id_count_ = 0;

  std::atomic<State> state_{State::connecting};
  std::atomic<Instant> confirmed_at_{};
  /// Rises with each invalidation. The table has, for each hash of a tag, the sequence of the last one. So an
  /// invalidation touches no cache, and also covers a reply that is still on its way.
  uint64_t sequence_ = 0;
  std::atomic<uint64_t> all_invalidated_at_{0};
  std::atomic<uint64_t> isolated_at_{0};
  std::array<std::atomic<uint64_t>, 32768> invalidated_at_{};
  Counter invalidations_;
};

}  // namespace rollcall::dns
