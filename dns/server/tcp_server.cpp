#include "dns/server/tcp_server.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>

#include "base/net/acceptor.hpp"
#include "base/net/sockets.hpp"
#include "base/tls/server_stream.hpp"
#include "dns/server/tls_endpoint.hpp"
#include "dns/wire/framing.hpp"

namespace rollcall::dns {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

/// Replies are written once this much has gathered, which bounds what one slow reader can make us hold.
constexpr size_t flush_threshold = 16 << 10;
/// Of one connection's queries, how many may await an upstream before we stop reading from it.
constexpr int max_waiting = 128;
/// Without a bound the kernel would queue megabytes, charged to our cgroup, for each client that never reads.
constexpr int send_buffer_size = 64 << 10;

}  // namespace

class TcpServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(TcpServer& server, FileDescriptor socket, const SocketAddress& client, std::shared_ptr<const Route> route)
      : server_(server),
        socket_(server.loop_.context(), socket.release()),
        arrival_{client, Transport::tcp, server.loop_.now(), &stream_},
        route_(std::move(route)) {}

  void start() {
    place_ = server_.connections_.insert(server_.connections_.end(), shared_from_this());
    listed_at_ = arrival_.time;
    server_.places_.add(client(), 1);
    server_.connection_count_.set(server_.connections_.size());
    if (const TlsEndpoint* const tls = route_->router ? route_->router->tls.get() : nullptr) {
      tls_ = std::make_unique<TlsServerStream>(tls->context(), client(), server_.handshake_queue_, tls->handshakes);
      server_.tls_places_.add(client(), 1);
    }
    timeouts_ = route_->router ? route_->router->tcp_timeouts : std::nullopt;
    limit_wait(&TcpTimeouts::read);
    advance();
  }

  void close() {
    if (!socket_.is_open()) return;
    if (tls_) leave_tls();
    error_code ignored;
    socket_.close(ignored);
    leave_server();
  }

  void leave_server() {
    const auto self = shared_from_this();
    deadline_.reset();
    server_.unsent_bytes_.remove(client(), unsent_.size());
    std::string().swap(unsent_);
    end_stream();
    server_.places_.remove(client(), 1);
    server_.connections_.erase(place_);
    server_.connection_count_.set(server_.connections_.size());
  }

  Instant listed_at() const { return listed_at_; }
  bool has_own_timeouts() const { return timeouts_.has_value(); }
  void move_to_back() {
    listed_at_ = server_.loop_.now();
    server_.connections_.splice(server_.connections_.end(), server_.connections_, place_);
  }
  bool has_unsent() const { return !unsent_.empty(); }
  bool holds_memory() const { return has_unsent() || stream_charge_ > 0; }
  /// Whether the delay is ours and not the client's.
  bool waits_for_upstream() const { return waiting_ > 0 && !has_unsent(); }
  const Address& client() const { return arrival_.client.address; }
  bool is_counted_in(const ClientShares& shares) const {
    if (&shares == &server_.handshakes_) return is_half_open_;
    return &shares != &server_.tls_places_ || tls_;
  }

 private:
  bool is_held_back() const { return has_unsent() || waiting_ >= max_waiting || stream_.next; }

  /// A greeting does not count.
  bool has_used_up_queries() const {
    return timeouts_ && queries_ - (greeting_.challenge.empty() ? 0 : 1) == timeouts_->max_queries;
  }

  void limit_wait(Duration TcpTimeouts::*which) {
    if (timeouts_)
      deadline_ = server_.loop_.after(*timeouts_.*which, [this] {
        if (!waits_for_upstream()) close();
      });
  }

  /// The kernel's buffer counts too, since a transfer always fills it. One transfer fits however large the zone.
  void begin_stream() {
    stream_charge_ = std::min(stream_.held_bytes + 2 * send_buffer_size, server_.limits_.unsent_bytes / 2);
    server_.unsent_bytes_.add(client(), stream_charge_);
    server_.enforce_unsent_limit();
  }

  void end_stream() {
    server_.unsent_bytes_.remove(client(), std::exchange(stream_charge_, 0));
    stream_ = {};
  }

  /// Sends one message a turn, and only as fast as the client reads.
  void continue_stream() {
    if (stream_.next && stream_charge_ == 0) begin_stream();
    if (!stream_.next || has_unsent() || next_turn_) return;
    const std::string message = stream_.next();
    if (message.empty()) end_stream();
    mark_active();
    if (!message.empty()) send(framed(message));
    next_turn_ = server_.loop_.after(0s, [this] {
      const auto self = shared_from_this();
      next_turn_.reset();
      advance();
    });
  }

  /// Does whatever the connection's state now allows.
  void advance() {
    if (reading_ || !socket_.is_open()) return;
    if (route_->router) answer_buffered_queries();
    if (socket_.is_open()) continue_stream();
    if (!socket_.is_open() || is_held_back() || next_turn_) return;
    if (!input_ended_ && route_->router) {
      read();
    } else if (waiting_ == 0) {
      close();
    }
  }

  void read() {
    reading_ = true;
    if (tls_) return read_tls();
    socket_.async_read_some(asio::buffer(input_) + filled_, [self = shared_from_this()](error_code error, size_t size) {
      self->reading_ = false;
      self->filled_ += size;
      self->input_ended_ = error.failed();
      self->advance();
    });
  }

  void read_tls() {
    // One record may hold more queries than `input_` does. The rest wait a turn, as they would in the kernel.
    if (tls_->has_plaintext() || tls_->has_ended())
      return asio::post(socket_.get_executor(), [self = shared_from_this()] { self->on_decrypted(); });
    const std::span<char> room = tls_->buffer();
    socket_.async_read_some(asio::buffer(room.data(), room.size()),
                            [self = shared_from_this()](error_code error, size_t size) {
                              if (!error && self->socket_.is_open())
                                return self->tls_->receive(size, [raw = self.get()] { raw->on_decrypted(); });
                              self->reading_ = false;
                              self->input_ended_ = true;
                              self->advance();
                            });
  }

  void on_decrypted() {
    if (!socket_.is_open()) return;
    const auto self = shared_from_this();
    reading_ = false;
    filled_ += tls_->take_plaintext(std::span(input_).subspan(filled_));
    input_ended_ = tls_->has_ended();
    set_half_open(!tls_->is_established() && !input_ended_);
    transmit(tls_->take_output());
    advance();
  }

  void set_half_open(bool is_half_open) {
    if (is_half_open == is_half_open_) return;
    ClientShares& handshakes = server_.handshakes_;
    if (is_half_open && handshakes.total() >= server_.limits_.handshakes) server_.make_room(handshakes);
    is_half_open_ = is_half_open;
    is_half_open ? handshakes.add(client(), 1) : handshakes.remove(client(), 1);
  }

  void leave_tls() {
    set_half_open(false);
    server_.tls_places_.remove(client(), 1);
    const std::string alert = tls_->finish();
    if (!alert.empty() && !has_unsent())
      ::send(socket_.native_handle(), alert.data(), alert.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  void answer_buffered_queries() {
    char* const replies = server_.replies_.get();
    size_t gathered = 0;
    std::string_view input(input_.data(), filled_);
    while (socket_.is_open() && !is_held_back()) {
      if (announced_size(input).value_or(0) > max_query_size || has_used_up_queries()) {
        input_ended_ = true;
        input.remove_prefix(input.size());
      }
      const bool is_first = input.size() == filled_;
      const auto query = take_frame(input);
      if (!query) break;
      if (is_first) mark_active();
      ++queries_;
      if (answer_greeting(*query)) continue;
      const std::span room(replies + gathered + frame_prefix_size, max_message_size);
      const size_t reply_size =
          server_.responder_.respond(route_->router, *query, arrival_, room, [&] { return send_later(); });
      if (reply_size == 0) continue;
      store16(replies + gathered, static_cast<uint16_t>(reply_size));
      gathered += frame_prefix_size + reply_size;
      if (gathered >= flush_threshold) send({replies, std::exchange(gathered, 0)});
    }
    send({replies, gathered});
    std::memmove(input_.data(), input.data(), input.size());
    filled_ = input.size();
  }

  /// Only as a connection's first two messages, when nothing else can be under way. Returns whether it was one.
  bool answer_greeting(std::string_view message) {
    SubscriptionServer* const subscriptions = server_.subscriptions_;
    if (subscriptions == nullptr || queries_ != (greeting_.challenge.empty() ? 1 : 2) || tls_) return false;
    const std::string response = greeting_.answer(message, arrival_.client.address, subscriptions->hub());
    if (response.empty()) return false;
    send(framed(response));
    if (!greeting_.place || !socket_.is_open() || has_unsent()) return true;
    FileDescriptor socket(socket_.release());
    leave_server();
    subscriptions->adopt(std::move(socket), arrival_.client, std::move(greeting_), route_);
    return true;
  }

  void mark_active() {
    move_to_back();
    arrival_.time = listed_at_;
    limit_wait(&TcpTimeouts::idle);
  }

  Responder::Deliver send_later() {
    ++waiting_;
    return [self = shared_from_this()](std::string_view reply) {
      --self->waiting_;
      if (self->socket_.is_open() && !self->has_unsent()) self->mark_active();
      if (!reply.empty()) self->send(framed(reply));
      self->advance();
    };
  }

  void send(std::string_view bytes) { tls_ ? transmit(tls_->encrypt(bytes)) : transmit(bytes); }

  void transmit(std::string_view bytes) {
    if (bytes.empty() || !socket_.is_open()) return;
    if (!has_unsent()) {
      bytes.remove_prefix(write_some(bytes));
      if (bytes.empty() || !socket_.is_open()) return;
      await_room();
    }
    unsent_ += bytes;
    server_.unsent_bytes_.add(client(), bytes.size());
    server_.enforce_unsent_limit();
  }

  size_t write_some(std::string_view bytes) {
    const ssize_t written = ::send(socket_.native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (written >= 0) return static_cast<size_t>(written);
    if (errno != EAGAIN && errno != EINTR) close();
    return 0;
  }

  void await_room() {
    limit_wait(&TcpTimeouts::write);
    socket_.async_wait(asio::posix::descriptor_base::wait_write, [self = shared_from_this()](error_code) {
      if (!self->socket_.is_open()) return;
      const std::string bytes = std::exchange(self->unsent_, {});
      self->server_.unsent_bytes_.remove(self->client(), bytes.size());
      self->limit_wait(&TcpTimeouts::idle);
      self->transmit(bytes);
      self->advance();
    });
  }

  TcpServer& server_;
  asio::posix::stream_descriptor socket_;
  ReplyStream stream_;
  size_t stream_charge_ = 0;
  Arrival arrival_;
  Instant listed_at_;
  std::optional<TcpTimeouts> timeouts_;
  Handle deadline_;
  Handle next_turn_;
  uint64_t queries_ = 0;
  Greeting greeting_;
  std::shared_ptr<const Route> route_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
  /// Null for plain TCP.
  std::unique_ptr<TlsServerStream> tls_;
  std::string unsent_;
  int waiting_ = 0;
  bool is_half_open_ = false;
  bool reading_ = false;
  bool input_ended_ = false;
  size_t filled_ = 0;
  std::array<char, frame_prefix_size + max_query_size> input_;
};

TcpServer::TcpServer(EventLoop& loop, Responder& responder, TcpLimits limits, SubscriptionServer* subscriptions)
    : loop_(loop),
      responder_(responder),
      limits_(limits),
      subscriptions_(subscriptions),
      replies_(std::make_unique_for_overwrite<char[]>(flush_threshold + frame_prefix_size + max_message_size)) {}

TcpServer::~TcpServer() {
  while (!connections_.empty()) connections_.front()->close();
}

std::shared_ptr<Listener> TcpServer::listen(FileDescriptor socket, std::shared_ptr<const Route> route) {
  // Connections inherit these.
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket.get(), SOL_SOCKET, SO_SNDBUF, send_buffer_size);
  const auto admit_here = [this, route = std::move(route)](FileDescriptor connection, const SocketAddress& client) {
    admit(std::move(connection), client, route);
  };
  return accept_connections(loop_, std::move(socket), admit_here, [this] { return make_room(places_); });
}

void TcpServer::admit(FileDescriptor socket, const SocketAddress& client, std::shared_ptr<const Route> route) {
  if (tls_places_.total() >= limits_.tls_connections && route->router && route->router->tls) make_room(tls_places_);
  if (connections_.size() >= limits_.connections) make_room(places_);
  std::make_shared<Connection>(*this, std::move(socket), client, std::move(route))->start();
  if (!idle_timer_) close_idle();
}

bool TcpServer::make_room(const ClientShares& shares) {
  if (connections_.empty()) return false;
  Connection* victim = nullptr;
  for (const auto& connection : connections_) {
    if (shares.largest() > 1 && connection->client() != shares.heaviest()) continue;
    if (!connection->is_counted_in(shares)) continue;
    if (victim == nullptr || !connection->waits_for_upstream()) victim = connection.get();
    if (!victim->waits_for_upstream()) break;
  }
  if (victim != nullptr) victim->close();
  return true;
}

void TcpServer::close_idle() {
  idle_timer_.reset();
  while (!connections_.empty()) {
    const Duration left = connections_.front()->listed_at() + limits_.idle_timeout - loop_.now();
    if (left > 0s) {
      idle_timer_ = loop_.after(left, [this] { close_idle(); });
      return;
    }
    Connection& idlest = *connections_.front();
    if (idlest.has_own_timeouts() || idlest.waits_for_upstream()) {
      idlest.move_to_back();
    } else {
      idlest.close();
    }
  }
}

void TcpServer::enforce_unsent_limit() {
  const auto holds_for_heaviest = [this](const auto& connection) {
    return connection->holds_memory() && connection->client() == unsent_bytes_.heaviest();
  };
  while (unsent_bytes_.total() > limits_.unsent_bytes) {
    (*std::ranges::find_if(connections_, holds_for_heaviest))->close();
  }
}

}  // namespace rollcall::dns
