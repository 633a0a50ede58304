#pragma once

#include <array>
#include <atomic>
#include <list>

#include "base/log/log.hpp"
#include "base/metrics/counter.hpp"
#include "base/random.hpp"
#include "dns/subscription/node/query_queue.hpp"
#include "dns/subscription/node/replica_ranking.hpp"

namespace rollcall::dns {

/// A node cache's subscription to the cluster DNS server. It keeps one connection to the best replica that it can find,
/// and moves when that one is lost, unresponsive, behind, stopping or overloaded.
///
/// It runs on one scheduler. Any thread may call its public functions.
class Subscription {
 public:
  enum class State {
    connecting,
    subscribed,
    /// Subscribed without a shared secret, or with one that the replica refuses. The replica then sees the node's
    /// address in place of each pod's.
    anonymous,
    key_refused,
    /// Subscribed without a shared secret to a replica that isolates tenants, so pods see only shared names.
    needs_key,
    /// The server takes no subscriptions, so it gets ordinary queries.
    plain,
    unreachable,
    /// Subscribed to a replica that has lost the API server, since no other is known to be more current.
    stale,
    /// The only replicas that can be reached have no data yet.
    unsynced,
  };
  static constexpr std::array state_names{"connecting", "subscribed",  "anonymous", "key-refused", "needs-key",
                                          "plain",      "unreachable", "stale",     "unsynced"};

  /// What the cluster DNS server last said that it does about tenants. A plain server counts as `off`.
  enum class Isolation { unknown, off, observing, on };

  /// The simulation shrinks these, so that a short history reaches them.
  struct Limits {
    size_t message_ids = UINT16_MAX - ReplicaConnection::first_query_id;
    /// The least time between two looks for a replica with less load. See should_move() for the margin.
    Duration rebalance_interval = 5min;
    uint32_t rebalance_margin = 16;
  };

  /// `connect` may reach another replica each time. The result is destroyed on `scheduler`.
  static std::shared_ptr<Subscription> start(std::string name, ReplicaConnection::Connect connect,
                                             const SharedSecrets& secrets, Scheduler& scheduler, Random random, Log log,
                                             Limits limits);

  const std::string& name() const { return name_; }
  State state() const { return state_; }
  Isolation isolation() const { return isolation_; }
  /// Whether the replica hides tenants' names from pods that would see them if they asked it directly.
  bool hides_own_names() const { return hides_own_names_; }
  /// Whether its replica is behind, and it cannot connect to any other to look for a better one.
  bool is_stranded() const { return state_ == State::stale && failed_connections_ >= 8; }
  /// Whether to send ordinary queries instead. A node cache that has a shared secret does so only for a plain server,
  /// since ordinary queries lose the pod's address.
  bool is_bypassed() const { return state_ == State::plain || (state_ == State::unreachable && !has_secret_); }

  const InvalidationLog& invalidations() const { return invalidations_; }
  uint64_t invalidation_count() const { return invalidation_count_.get(); }

  /// Ends in a reply, a failure, or a result with neither, which means that the subscription is now bypassed.
  void relay(RelayRequest request);
  /// Counts a query that failed because no replica can answer. The count is logged in place of each failure.
  void count_failure() { ++unlogged_failures_; }

 private:
  using Connections = std::list<ReplicaConnection>;
  /// A search runs while there is no replica that responds.
  struct Search {
    Instant since;
    int failures = 0;
    /// How many of those attempts reached a server that takes no subscriptions.
    int plain_servers = 0;
  };

  Subscription(std::string name, ReplicaConnection::Connect connect, const SharedSecrets& secrets, Scheduler& scheduler,
               Random random, Log log, Limits limits);

  void begin_search();
  void continue_search();
  void note_failed_attempt();
  void look_for_better_replica(int attempt);
  Duration delay_before_look(int attempt);
  void open_connection();

  void on_status(Connections::iterator connection, Instant confirmed_at);
  void on_invalidation(std::span<const Tag> tags);
  void on_closed(Connections::iterator connection, const std::string& cause, bool is_plain);
  bool is_worth_taking(const dso::Status& candidate) const;
  void switch_to(Connections::iterator connection);
  void go_plain();

  State state_with(const dso::Status& status) const;
  void set_state(State state);
  void log_failures();
  bool is_hopeless(const RelayRequest& request) const;
  std::string describe_failure() const;
  void fail_hopeless_queries();

  std::string name_;
  ReplicaConnection::Connect connect_;
  const SharedSecrets& secrets_;
  const bool has_secret_ = !secrets_.empty();
  Scheduler& scheduler_;
  Random random_;
  Log log_;
  Limits limits_;

  Connections connections_;
  /// The one of `connections_` that carries the queries. The others are candidates.
  ReplicaConnection* current_ = nullptr;
  /// The rank of the current replica, or nothing until its first status has been dealt with.
  std::optional<ReplicaRank> rank_;
  std::optional<Search> search_;
  std::string last_failure_ = "it does not answer";
  Handle next_attempt_;

  InvalidationLog invalidations_;
  Counter invalidation_count_;
  QueryQueue queries_{name_, invalidations_, scheduler_, limits_.message_ids};

  std::atomic<State> state_{State::connecting};
  State logged_state_ = State::connecting;
  std::atomic<Isolation> isolation_{Isolation::unknown};
  std::atomic<bool> hides_own_names_{false};
  /// How many candidates in a row could not be reached.
  std::atomic<int> failed_connections_{0};
  std::atomic<uint64_t> unlogged_failures_{0};
  Handle failure_report_;
};

}  // namespace rollcall::dns
