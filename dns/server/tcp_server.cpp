#include "dns/server/tcp_server.hpp"

#include <netinet/tcp.h>

#include <cstring>
#include <utility>

#include "base/net/accepted_connection.hpp"
#include "base/net/sockets.hpp"
#include "dns/server/tls_endpoint.hpp"
#include "dns/server/transfer_sender.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/framing.hpp"

namespace rollcall::dns {

namespace {

/// Replies are written once this much has been collected, which bounds what one slow reader can make us hold.
constexpr size_t flush_threshold = 16 << 10;
/// We stop reading from a connection while this many of its queries are waiting for an upstream.
constexpr int max_waiting = 128;

}  // namespace

/// Splits a connection's input into queries, and sends their replies.
class TcpServer::Connection final : public AcceptedConnection {
 public:
  Connection(TcpServer& server, FileDescriptor socket, const SocketAddress& peer, std::shared_ptr<const Route> route,
             std::unique_ptr<TlsServerStream> tls)
      : AcceptedConnection(server.connections_, std::move(socket), peer.address, std::move(tls)),
        server_(server),
        route_(std::move(route)),
        transfer_(*this, server.connections_, [this] { advance(); }),
        handshake_(uses_tls() ? nullptr : server.subscriptions_),
        client_(peer),
        arrival_{peer, Transport::tcp, server.loop_.now(), transfer_.stream()},
        timeouts_(route_->router ? route_->router->tcp_timeouts : std::nullopt) {}

  void start() {
    start_timeout(&TcpTimeouts::read);
    advance();
  }

 private:
  void on_read(size_t size, bool is_end_of_input) override {
    filled_ += size;
    input_ended_ = is_end_of_input;
    advance();
  }

  void on_write_blocked() override { start_timeout(&TcpTimeouts::write); }

  void on_drained() override {
    start_timeout(&TcpTimeouts::idle);
    advance();
  }

  void on_closed() override {
    deadline_.reset();
    transfer_.cancel();
  }

  bool is_awaiting_reply() const override { return waiting_ > 0 && !has_unsent(); }
  bool has_own_timeouts() const override { return timeouts_.has_value(); }
  bool can_take_query() const { return is_open() && !has_unsent() && waiting_ < max_waiting && !transfer_.is_active(); }

  /// Does whatever the connection's state now allows.
  void advance() {
    if (is_reading() || !is_open()) return;
    if (route_->router) answer_buffered_queries();
    if (const auto message = transfer_.next_message()) {
      note_progress();
      if (!message->empty()) send(framed(*message));
    }
    if (!can_take_query()) return;
    if (!input_ended_ && route_->router) {
      read(std::span(input_).subspan(filled_));
    } else if (waiting_ == 0) {
      close();
    }
  }

  void answer_buffered_queries() {
    char* const replies = server_.replies_.get();
    size_t collected = 0;
    std::string_view input(input_.data(), filled_);
    while (can_take_query()) {
      if (announced_size(input).value_or(0) > max_query_size || (timeouts_ && queries_ == timeouts_->max_queries)) {
        input_ended_ = true;
        input.remove_prefix(input.size());
      }
      const bool is_first = input.size() == filled_;
      const auto query = take_frame(input);
      if (!query) break;
      if (is_first) note_progress();
      if (handshake_.handle(*query, *this, client_, route_)) continue;

      ++queries_;
      const std::span room(replies + collected + frame_prefix_size, max_message_size);
      const size_t reply_size =
          server_.responder_.respond(route_->router, *query, arrival_, room, [&] { return send_later(); });
      if (reply_size == 0) continue;
      store16(replies + collected, static_cast<uint16_t>(reply_size));
      collected += frame_prefix_size + reply_size;
      if (collected >= flush_threshold) send({replies, std::exchange(collected, 0)});
    }
    send({replies, collected});
    std::memmove(input_.data(), input.data(), input.size());
    filled_ = input.size();
  }

  Responder::Deliver send_later() {
    ++waiting_;
    return [this, self = shared_from_this()](std::string_view reply) {
      --waiting_;
      if (is_open() && !has_unsent()) note_progress();
      if (!reply.empty()) send(framed(reply));
      advance();
    };
  }

  /// Only a whole query or reply counts as progress, so a client cannot keep a connection by trickling bytes.
  void note_progress() {
    mark_active();
    arrival_.time = last_active();
    start_timeout(&TcpTimeouts::idle);
  }

  /// Applies only if the Corefile has `timeouts`. Otherwise the table's idle timeout does.
  void start_timeout(Duration TcpTimeouts::*which) {
    if (!timeouts_) return;
    deadline_ = server_.loop_.after(*timeouts_.*which, [this] {
      if (!is_awaiting_reply()) close();
    });
  }

  TcpServer& server_;
  std::shared_ptr<const Route> route_;
  TransferSender transfer_;
  SubscriptionServer::Handshake handshake_;
  SocketAddress client_;
  Arrival arrival_;
  std::optional<TcpTimeouts> timeouts_;
  Handle deadline_;
  uint64_t queries_ = 0;
  /// How many queries are waiting for an upstream.
  int waiting_ = 0;
  bool input_ended_ = false;
  size_t filled_ = 0;
  std::array<char, frame_prefix_size + max_query_size> input_;
};

TcpServer::TcpServer(EventLoop& loop, Responder& responder, const ConnectionLimits& limits,
                     SubscriptionServer* subscriptions)
    : loop_(loop),
      responder_(responder),
      subscriptions_(subscriptions),
      replies_(std::make_unique_for_overwrite<char[]>(flush_threshold + frame_prefix_size + max_message_size)),
      connections_(loop, limits) {}

std::shared_ptr<Listener> TcpServer::listen(FileDescriptor socket, std::shared_ptr<const Route> route) {
  // Accepted connections inherit these options.
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket.get(), SOL_SOCKET, SO_SNDBUF, tcp_send_buffer_size);
  const auto admit_here = [this, route = std::move(route)](FileDescriptor connection, const SocketAddress& client) {
    admit(std::move(connection), client, route);
  };
  return accept_connections(loop_, std::move(socket), admit_here, [this] { return connections_.close_one(); });
}

void TcpServer::admit(FileDescriptor socket, const SocketAddress& client, const std::shared_ptr<const Route>& route) {
  std::unique_ptr<TlsServerStream> tls;
  if (const TlsEndpoint* const endpoint = route->router ? route->router->tls.get() : nullptr)
    tls =
        std::make_unique<TlsServerStream>(endpoint->context(), client.address, handshake_queue_, endpoint->handshakes);
  const auto connection = std::make_shared<Connection>(*this, std::move(socket), client, route, std::move(tls));
  connections_.add(connection);
  connection->start();
}

}  // namespace rollcall::dns
