#include "dns/forward/connection_pool.hpp"

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

#include <boost/container/small_vector.hpp>

#include "dns/forward/connection.hpp"
#include "dns/forward/pipelining.hpp"
#include "dns/forward/upstream.hpp"

namespace rollcall::dns {
namespace {

class ConnectionPool final : public Link {
 public:
  ConnectionPool(EventLoop& loop, LinkOptions options, std::optional<TlsTarget> tls, PoolProtocol protocol)
      : loop_(loop), options_(std::move(options)), tls_(std::move(tls)), protocol_(std::move(protocol)) {}

  Handle send(Query query) override {
    auto waiter = std::make_shared<Waiter>(*this, std::move(query));
    waiter->place_in_queue = queue_.insert(waiter->query.may_use_reserve ? queue_.begin() : queue_.end(), waiter.get());
    if (!tls_) {
      dispatch();
    } else if (!deferred_dispatch_) {
      // Queries that arrive in the same turn of the event loop can share a TLS record.
      deferred_dispatch_ = loop_.after(0s, [this] { dispatch(); });
    }
    return waiter;
  }

 private:
  /// A TCP connection costs this process about 3 KiB, and a TLS connection about 50 KiB.
  static constexpr size_t max_tcp_connections = 1024;
  static constexpr size_t max_tls_connections = 256;
  /// Health probes and clients with few outstanding queries may exceed the limits by this much.
  static constexpr size_t reserve = 64;
  /// More attempts at once would overflow the server's backlog, or use up file descriptors while it is down.
  static constexpr size_t max_connecting = 64;
  /// A handshake costs the server as much as many queries. After a short stall, the open connections empty the queue
  /// long before more handshakes could help.
  static constexpr size_t max_handshakes = 8;
  static constexpr Duration connect_timeout = 2s;
  /// No server's idle timeout is this short, so one that closes sooner after a reply does not reuse connections.
  static constexpr Duration min_idle_timeout = 500ms;
  /// A query fails once the server has refused its stream this many times.
  static constexpr int max_refusals = 3;

  struct Waiter;

  struct Connection {
    Connection() = default;
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection() {
      if (socket) socket->close();
    }

    bool is_idle() const { return !is_opening && waiters.empty(); }

    std::shared_ptr<UpstreamConnection> socket;
    /// Null until the socket has connected and finished its TLS handshake.
    std::unique_ptr<Session> session;
    /// The outstanding queries, in the order in which they were sent.
    std::vector<Waiter*> waiters;
    /// True until the session knows its stream limit.
    bool is_opening = true;
    /// Whether it is in `available_` or in `unavailable_`.
    bool is_available = false;
    /// It takes no more queries, and closes when it is idle.
    bool is_retired = false;
    bool has_asked = false;
    bool has_answered = false;
    Instant opened_at;
    Instant last_heard;
    /// The timeout for opening, or for being idle.
    Handle timer;
    Handle burst_timer;
  };
  using Connections = std::list<Connection>;
  using ConnectionRef = Connections::iterator;

  /// A query that is queued, outstanding on a connection, or done. The caller's handle owns it.
  struct Waiter : std::enable_shared_from_this<Waiter> {
    Waiter(ConnectionPool& owner, Query sent) : pool(owner), query(std::move(sent)) {}
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() { pool.abandon(*this); }

    ConnectionPool& pool;
    Query query;
    std::optional<std::list<Waiter*>::iterator> place_in_queue;
    std::optional<ConnectionRef> connection;
    Session::StreamId stream = 0;
    Instant sent_at;
    bool is_first_on_connection = false;
    int refusals = 0;
  };

  /// A callback may send and drop queries, so results are collected here, and delivered once the pool is consistent.
  using Finished = boost::container::small_vector<std::pair<std::weak_ptr<Waiter>, Session::Result>, 1>;

  static void deliver(const Finished& finished) {
    for (const auto& [weak, result] : finished) {
      const auto waiter = weak.lock();
      if (!waiter) continue;
      result.message.empty() ? waiter->query.on_error(result.failure) : waiter->query.on_reply(result.message);
    }
  }

  Waiter& dequeue() {
    Waiter& waiter = *queue_.front();
    queue_.pop_front();
    waiter.place_in_queue.reset();
    return waiter;
  }

  /// Puts a query back at the front of the queue, though still behind those that may use the reserve.
  void requeue(Waiter& waiter) {
    const auto has_priority = [](const Waiter* each) { return each->query.may_use_reserve; };
    waiter.place_in_queue = queue_.insert(std::ranges::find_if_not(queue_, has_priority), &waiter);
  }

  /// Takes an outstanding query off its connection.
  Waiter& detach(Waiter& waiter) {
    std::erase((*std::exchange(waiter.connection, std::nullopt))->waiters, &waiter);
    --outstanding_;
    return waiter;
  }

  size_t reserve_for_next() const { return queue_.front()->query.may_use_reserve ? reserve : 0; }

  /// HTTP may have no more queries outstanding than plain TCP can. Bursts are limited by the number of connections.
  bool may_start_next() const {
    return !queue_.empty() && (protocol_.may_pipeline || outstanding_ < max_tcp_connections + reserve_for_next());
  }

  /// Whether the next query in the queue may be part of a burst.
  bool may_pipeline_next() const {
    return protocol_.may_pipeline && server_reuses_connections_ &&
           outstanding_ + queue_.size() > Pipelining::min_load && !queue_.front()->query.must_not_pipeline;
  }

  /// Gives queued queries to the connections that have room, and opens connections for the rest.
  void dispatch() {
    deferred_dispatch_.reset();
    // The connection that became available last goes first, so that the others expire when the load falls.
    while (may_start_next() && !available_.empty()) fill(std::prev(available_.end()));
    if (!may_start_next()) return deferred_growth_.reset();
    if (!may_pipeline_next() || outstanding_ == 0) return grow();
    if (!deferred_growth_) deferred_growth_ = loop_.after(Pipelining::wait_before_handshake, [this] { grow(); });
  }

  void fill(ConnectionRef connection) {
    while (may_start_next() && (connection->session->has_room() || may_join_burst(connection->waiters)))
      start_next(connection);
    flush(*connection);
    update_availability(connection);
    if (!connection->is_opening) connection->timer.reset();
    if (protocol_.may_pipeline && connection->waiters.size() > 1 && pipelining_.may_block())
      connection->burst_timer =
          loop_.after(pipelining_.burst_timeout(), [this, connection] { split_burst(*connection); });
  }

  /// Queries that may use the reserve get bursts of their own, so that they never wait behind a flood.
  bool may_join_burst(const std::vector<Waiter*>& burst) const {
    return may_pipeline_next() && burst.size() < pipelining_.max_burst() && !burst.front()->query.must_not_pipeline &&
           burst.front()->query.may_use_reserve == queue_.front()->query.may_use_reserve;
  }

  void start_next(ConnectionRef connection) {
    const Session::StreamId stream = connection->session->start(queue_.front()->query.message);
    Waiter& waiter = dequeue();
    waiter.connection = connection;
    waiter.stream = stream;
    waiter.sent_at = loop_.now();
    waiter.is_first_on_connection = !std::exchange(connection->has_asked, true);
    (waiter.is_first_on_connection ? options_.counters->openings : options_.counters->reuses).add();
    connection->waiters.push_back(&waiter);
    ++outstanding_;
  }

  /// Leaves the query that may be blocking a late burst where it is, and sends each of the others again by itself.
  void split_burst(Connection& connection) {
    if (connection.waiters.size() <= 1 || !pipelining_.may_block()) return;
    pipelining_.note_burst_timeout();
    for (Waiter* waiter : connection.waiters) waiter->query.must_not_pipeline = true;
    while (connection.waiters.size() > 1) requeue(detach(*connection.waiters.back()));
    dispatch();
  }

  /// While a write is under way, output stays in the session, and then goes out together in the next write.
  static void flush(Connection& connection) {
    if (!connection.socket->is_writable()) return;
    std::string bytes = connection.session->take_output();
    if (!bytes.empty()) connection.socket->send_bytes(std::move(bytes));
  }

  void grow() {
    deferred_growth_.reset();
    const size_t max_connections = tls_ ? max_tls_connections : max_tcp_connections;
    while (may_start_next() && opening_ < wanted_openings() &&
           available_.size() + unavailable_.size() < max_connections + reserve_for_next())
      connect();
  }

  /// How many connections should be opening at once to serve the queue.
  size_t wanted_openings() const {
    // A new connection takes a whole burst off the queue, and the others are likely to come free meanwhile.
    if (may_pipeline_next() && pipelining_.max_burst() > 1) return 1;
    // If every query needs a handshake of its own, holding handshakes back saves none.
    const bool may_reuse = server_reuses_connections_ || !server_closes_after_reply_;
    return std::min((queue_.size() + stream_limit_ - 1) / stream_limit_,
                    tls_ && may_reuse ? max_handshakes : max_connecting);
  }

  void connect() {
    const auto connection = unavailable_.emplace(unavailable_.end());
    ++opening_;
    connection->opened_at = loop_.now();
    const auto close_after = [&](Duration delay, std::string_view cause) {
      connection->timer =
          loop_.after(delay, [this, connection, cause = std::string(cause)] { close(connection, cause); });
    };
    try {
      connection->socket = UpstreamConnection::open(
          loop_, options_, tls_,
          {.on_writable = [this, connection] { advance(connection, {}); },
           .on_message = {},
           .on_error = [this, connection](const std::string& cause) { close(connection, cause); },
           .on_bytes = [this, connection](std::string_view bytes) { advance(connection, bytes); },
           .awaits_more = [connection] { return !connection->is_idle(); }});
      close_after(connect_timeout, Attempt::timed_out);
    } catch (const std::exception& error) {
      close_after(0s, error.what());
    }
  }

  /// Handles a connection that has become writable, or has received bytes.
  void advance(ConnectionRef connection, std::string_view received) {
    if (!connection->session) connection->session = protocol_.make_session(connection->socket->protocol());
    Session& session = *connection->session;
    if (!received.empty()) session.receive(received);
    if (session.knows_stream_limit() && std::exchange(connection->is_opening, false)) {
      --opening_;
      stream_limit_ = std::max<size_t>(session.stream_limit(), 1);
      connection->timer.reset();
    }
    flush(*connection);

    Finished finished;
    for (Session::Result& result : session.take_results()) on_result(*connection, std::move(result), finished);
    if (!received.empty()) connection->last_heard = loop_.now();
    if (!session.failure().empty()) return close(connection, std::string(session.failure()), std::move(finished));
    update_availability(connection);
    dispatch();
    close_when_expired(connection);
    deliver(finished);
  }

  void on_result(Connection& connection, Session::Result result, Finished& finished) {
    const auto found = std::ranges::find(connection.waiters, result.stream, &Waiter::stream);
    if (found == connection.waiters.end()) return;
    if (protocol_.may_pipeline) time_reply(connection, **found);
    Waiter& waiter = detach(**found);
    // A server that is closing in good order has accepted earlier queries, so this refusal does not count as a fault.
    const bool came_too_late = connection.session->is_ending() && !waiter.is_first_on_connection;
    if (result.was_refused && (came_too_late || ++waiter.refusals < max_refusals)) return requeue(waiter);
    if (!result.message.empty()) {
      // A TLS 1.3 server sends its session ticket after the handshake, so the ticket has arrived by the first reply.
      if (!connection.has_answered && tls_) tls_->ticket = connection.socket->ticket();
      server_reuses_connections_ |= std::exchange(connection.has_answered, true);
    }
    finished.emplace_back(waiter.weak_from_this(), std::move(result));
  }

  void time_reply(Connection& connection, const Waiter& answered) {
    const Instant now = loop_.now();
    pipelining_.note_reply(now - answered.sent_at, /*is_out_of_order=*/&answered != connection.waiters.front());
    const Instant previous = std::exchange(connection.last_heard, now);
    // Handshakes slow the server down. Counting that delay would shorten bursts, and so cause yet more handshakes.
    if (previous > answered.sent_at && opening_ == 0) pipelining_.note_gap(now - previous);
  }

  /// Moves a connection to the list that it now belongs in.
  void update_availability(ConnectionRef connection) {
    const bool is_too_old = connection->has_asked && loop_.now() - connection->opened_at >= options_.max_age;
    connection->is_retired |= is_too_old || connection->session->is_ending();
    const bool is_available = !connection->is_retired && connection->session->has_room();
    if (is_available == connection->is_available) return;
    Connections& to = is_available ? available_ : unavailable_;
    to.splice(to.end(), list_of(*connection), connection);
    connection->is_available = is_available;
  }

  Connections& list_of(const Connection& connection) { return connection.is_available ? available_ : unavailable_; }

  void close_when_expired(ConnectionRef connection) {
    if (!connection->is_idle()) return;
    connection->burst_timer.reset();
    if (connection->timer && !connection->is_retired) return;
    const size_t max_idle = options_.max_idle_connections;
    const bool is_surplus = available_.size() > max_idle &&
                            std::cmp_greater(std::ranges::count_if(available_, &Connection::is_idle), max_idle);
    const Duration life_left = options_.max_age - (loop_.now() - connection->opened_at);
    const Duration delay = connection->is_retired || is_surplus ? 0s : std::min(options_.expire, life_left);
    connection->timer = loop_.after(delay, [this, connection] {
      list_of(*connection).erase(connection);
      dispatch();
    });
  }

  /// Removes a connection that has failed, or that the server has closed.
  void close(ConnectionRef connection, const std::string& cause, Finished finished = {}) {
    const auto fail = [&](Waiter& waiter) {
      finished.emplace_back(waiter.weak_from_this(), Session::Result{.failure = cause});
    };
    // A server may close a connection after any reply (RFC 7766 section 6.2.4), so its queries are sent again. If it
    // never replied, the queries that it was working on have failed.
    const size_t failed = connection->has_answered ? 0 : stream_limit_;
    while (connection->waiters.size() > failed) requeue(detach(*connection->waiters.back()));
    while (!connection->waiters.empty()) fail(detach(*connection->waiters.front()));
    server_closes_after_reply_ |= connection->has_answered && loop_.now() - connection->last_heard < min_idle_timeout;

    // A server that limits its connections will still serve the queue on those that it has accepted.
    const bool was_rejected = connection->is_opening && cause != Attempt::timed_out;
    const bool is_at_servers_limit = was_rejected && outstanding_ > 0;
    for (size_t i = 0; was_rejected && !is_at_servers_limit && i < stream_limit_ && !queue_.empty(); ++i)
      fail(dequeue());

    if (connection->is_opening) --opening_;
    list_of(*connection).erase(connection);
    if (!is_at_servers_limit) dispatch();
    deliver(finished);
  }

  /// Forgets a query whose handle has been dropped. If it is still outstanding, the caller has timed out.
  void abandon(Waiter& waiter) {
    if (waiter.place_in_queue) queue_.erase(*waiter.place_in_queue);
    if (!waiter.connection) return;
    const ConnectionRef connection = *waiter.connection;
    connection->session->cancel(detach(waiter).stream);
    flush(*connection);
    const bool is_unresponsive = connection->last_heard <= waiter.sent_at;
    connection->is_retired |= is_unresponsive;
    update_availability(connection);
    // A firewall may have dropped its state for this connection, and then also for those that have been idle longer.
    if (is_unresponsive && connection->has_answered)
      available_.remove_if([&](const Connection& each) { return each.is_idle() && each.last_heard <= waiter.sent_at; });
    dispatch();
    close_when_expired(connection);
  }

  EventLoop& loop_;
  LinkOptions options_;
  std::optional<TlsTarget> tls_;
  PoolProtocol protocol_;

  std::list<Waiter*> queue_;
  /// The connections that can take a query now, and all the others.
  Connections available_;
  Connections unavailable_;
  size_t opening_ = 0;
  size_t outstanding_ = 0;
  Handle deferred_dispatch_;
  Handle deferred_growth_;

  /// The stream limit of the connection that opened last.
  size_t stream_limit_ = protocol_.expected_stream_limit;
  /// Some connection has answered twice.
  bool server_reuses_connections_ = false;
  /// Some connection was closed straight after a reply.
  bool server_closes_after_reply_ = false;
  Pipelining pipelining_;
};

}  // namespace

std::unique_ptr<Link> make_connection_pool(EventLoop& loop, LinkOptions options, std::optional<TlsTarget> tls,
                                           PoolProtocol protocol) {
  return std::make_unique<ConnectionPool>(loop, std::move(options), std::move(tls), std::move(protocol));
}

}  // namespace rollcall::dns
