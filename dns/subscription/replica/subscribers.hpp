#pragma once

#include <deque>

#include "dns/pipeline/responder.hpp"
#include "dns/server/route.hpp"
#include "dns/subscription/protocol/messages.hpp"
#include "dns/subscription/replica/hub.hpp"
#include "dns/subscription/replica/interest.hpp"

namespace rollcall::dns {

/// The replica's side of the handshake, whose two messages arrive on an ordinary DNS connection.
struct ReplicaHandshake {
  std::string challenge;
  /// The subscriber slot. Once it is set, the handshake is complete.
  Handle slot;
  bool is_authenticated = false;

  /// Returns the response, or "" if `packet` is not a handshake message.
  std::string answer(std::string_view packet, const Address& node, SubscriptionHub& hub);
};

/// The replica's side of one worker's subscriptions, without their sockets.
///
/// The worker reads records and notes interest in one task, and hears of a change in a later task, so it cannot miss an
/// invalidation.
class Subscribers {
 public:
  class Session;

  /// While invalidations are batched, a node cache's first one waits this long for others to join it. Nearly all of a
  /// message's cost is the kernel's, and does not depend on its size. A reply or a ping takes them along sooner.
  static constexpr Duration batching_delay = 75ms;

  /// Bounds the memory that records which node cache holds what: about 30 MiB for the tags, and 26 MiB for the pairs
  /// of a tag and a node cache.
  struct Limits {
    size_t tags = 262'144;
    size_t pairs = 10'000'000;
    /// Invalidations are batched once they exceed this many messages a second, after a burst of half as many. That
    /// rate takes about a tenth of a core, and the burst reaches every node of the largest supported cluster.
    size_t prompt_messages = 10'000;

    Limits shared_among(size_t workers) const { return {tags / workers, pairs / workers, prompt_messages / workers}; }
  };

  Subscribers(SubscriptionHub& hub, Responder& responder, Scheduler& scheduler, Random random, Limits limits);

  /// `on_output` is called when the session has bytes to send, except during Session::receive().
  std::shared_ptr<Session> add(const SocketAddress& node, ReplicaHandshake handshake,
                               std::shared_ptr<const Route> route, Scheduler::Task on_output);

  void invalidate(const Invalidation& invalidation, Instant changed_at);

 private:
  /// For a client that floods, it may instead narrow the scope, so that the node cache does not store the reply.
  void note_interest(Validity& validity, Interest::Slot slot, const Address& client);
  void tell_holders(Tag tag, Instant changed_at);
  /// Call this before adding to the session's pending invalidations.
  void schedule_flush(Session& session, Instant changed_at);
  /// Counts one message of invalidations. Returns whether they have been too frequent to send at once.
  bool count_message(Instant now);
  void flush_due_sessions();
  void wake_at(Instant due);

  SubscriptionHub& hub_;
  Responder& responder_;
  Scheduler& scheduler_;
  Random random_;
  Interest interest_;
  /// Indexed by slot. A free slot holds null.
  std::vector<Session*> sessions_;
  std::vector<Interest::Slot> free_slots_;

  struct Flush {
    Instant due;
    Interest::Slot slot;
  };
  /// The sessions that have invalidations to send, in order. They wait at least for the worker's next turn, so that a
  /// burst of changes goes out in one message.
  std::deque<Flush> flushes_;
  Handle flush_timer_;
  /// A leaky bucket: each message moves `bucket_empty_at_` on by `message_cost_`.
  Duration message_cost_;
  Instant bucket_empty_at_;
  std::unique_ptr<char[]> reply_;
};

class Subscribers::Session : public std::enable_shared_from_this<Session> {
 public:
  Session(Subscribers& owner, Interest::Slot slot, const SocketAddress& node, ReplicaHandshake handshake,
          std::shared_ptr<const Route> route, Scheduler::Task on_output);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Returns false if the connection must be closed.
  bool receive(std::string_view bytes);
  /// Invalidations are encoded only now, so that those for a slow reader are merged instead of queued.
  std::string take_output();

  size_t output_size() const { return output_.size(); }
  bool is_authenticated() const { return handshake_.is_authenticated; }
  Instant last_heard() const { return last_heard_; }

 private:
  friend class Subscribers;

  bool handle(const dso::Message& message);
  bool set_authenticated(bool is_authenticated);
  void answer(uint16_t id, const dso::RelayedQuery& query);
  bool may_wait(const Address& client) const;
  void write_answer(uint16_t id, const Address& client, Validity validity, std::string_view reply);
  void write_late_answer(uint16_t id, const Address& client, const Validity& validity, std::string_view reply);
  void note_interest(Validity& validity, const Address& client);
  void write_invalidations();

  Subscribers& owner_;
  Interest::Slot slot_;
  SocketAddress node_;
  ReplicaHandshake handshake_;
  std::shared_ptr<const Route> route_;
  Scheduler::Task on_output_;
  Instant last_heard_;
  Instant last_proof_;
  std::string input_;
  std::string output_;
  Invalidation pending_;
  /// When the oldest of `pending_` was published, and when they must be sent.
  Instant changed_at_;
  Instant flush_due_;
  /// The number of queries that wait for an upstream, for each client address that the node cache reports.
  std::map<Address, size_t> waiting_;
  size_t waiting_in_all_ = 0;
};

}  // namespace rollcall::dns
