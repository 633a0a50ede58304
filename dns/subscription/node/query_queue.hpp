#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "base/loop/deadline_queue.hpp"
#include "dns/forward/admission.hpp"
#include "dns/pipeline/pending_lookups.hpp"
#include "dns/subscription/node/invalidation_log.hpp"
#include "dns/subscription/node/replica_connection.hpp"

namespace rollcall::dns {

/// A query for a node cache to relay to its replica.
struct RelayRequest {
  Address client;
  /// A dso::RelayedQuery in wire format.
  std::string query;
  /// The cache could serve a stale answer, so the query should fail as soon as no replica can be reached.
  bool has_stale_answer = false;
  Admission admission;
  PendingLookups::Done done = {};
};

/// What came with a replica's reply.
struct RelayedAnswer {
  dso::AnswerHead head;
  /// When the query was sent, by the clock and by the InvalidationLog's sequence.
  Instant asked_at;
  uint64_t sequence = 0;
  /// Counts a large reply against a limit until a worker has dealt with it.
  Handle memory = {};
};

/// Shares one connection to a replica among a node's pods.
///
/// Replies share one TCP stream, so a pod that asks for many large ones would delay everybody else's. Pods therefore
/// take turns, and each may have only a few queries *unacknowledged*. A replica reads queries in order, so any response
/// acknowledges everything that was sent before its request. A query that the replica is forwarding upstream is thus
/// soon acknowledged, and does not hold up its pod's next ones.
class QueryQueue {
 public:
  QueryQueue(std::string server_name, const InvalidationLog& invalidations, Scheduler& scheduler, size_t message_ids);

  void add(RelayRequest request);
  /// Queries that the previous connection has not answered are sent again. With null, they wait.
  void set_connection(ReplicaConnection* connection);
  void on_answer(uint16_t id, const dso::AnswerHead& head, std::string_view reply);
  /// To be called when a ping has been answered.
  void on_pong();
  /// Ends the queries for which `should_fail` holds.
  void fail_if(const std::function<bool(const RelayRequest&)>& should_fail, const std::string& failure);

 private:
  struct Query {
    RelayRequest request;
    Instant added_at;
    DeadlineQueue::Deadline deadline = {};
    /// Set while it is in `sent_`.
    std::optional<uint16_t> id = {};
    Instant sent_at = {};
    uint64_t sequence = 0;
    /// How many connections were lost while this was their oldest unacknowledged query.
    int connections_lost = 0;
  };
  using Queries = std::list<Query>;

  struct Client {
    Queries unsent;
    size_t unacknowledged = 0;
    size_t reserved_ids = 0;
  };

  /// A message ID stays reserved until its reply arrives or its connection closes, even after its query has timed out.
  /// Otherwise a late reply would be taken for that of another pod's query.
  struct Reservation {
    Address client;
    /// The query's position in the order in which the connection sent its queries.
    uint64_t number;
    std::optional<Queries::iterator> query;
  };

  void send_what_fits();
  void send_first(const Address& address, Client& client);
  void acknowledge_up_to(uint64_t number);
  /// Counts a lost connection against the oldest unacknowledged query, which may be what stalled it.
  void blame_first_unacknowledged();
  void deliver(Queries::iterator query, const dso::AnswerHead& head, std::string_view reply);
  void fail(Queries::iterator query, const std::string& cause);
  void finish(Queries::iterator query, UpstreamResult result);
  void forget_if_idle(const Address& address);

  std::string server_name_;
  const InvalidationLog& invalidations_;
  Scheduler& scheduler_;
  DeadlineQueue deadlines_{scheduler_};
  ReplicaConnection* connection_ = nullptr;

  std::map<Address, Client> clients_;
  /// The clients that have unsent queries, and the one that had the last turn.
  std::set<Address> backlogged_;
  Address last_served_;
  Queries sent_;

  size_t message_ids_;
  size_t next_id_ = 0;
  std::unordered_map<uint16_t, Reservation> reservations_;
  /// Message IDs, in the order in which they were sent.
  std::deque<uint16_t> unacknowledged_;
  /// The total size of the large replies that have been passed to workers and not yet freed.
  std::shared_ptr<std::atomic<size_t>> undelivered_bytes_ = std::make_shared<std::atomic<size_t>>(0);
};

}  // namespace rollcall::dns
