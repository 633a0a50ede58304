#include "dns/server/subscription_server.hpp"

#include <array>
#include <utility>

#include "dns/wire/framing.hpp"

namespace rollcall::dns {

namespace {

/// A healthy node cache pings more than once a second.
constexpr Duration subscriber_idle_timeout = 30s;

}  // namespace

/// Moves bytes between a socket and a Subscribers::Session.
class SubscriptionServer::Connection final : public AcceptedConnection {
 public:
  using AcceptedConnection::AcceptedConnection;

  void start(Subscribers& subscribers, const SocketAddress& node, ReplicaHandshake handshake,
             std::shared_ptr<const Route> route) {
    session_ = subscribers.add(node, std::move(handshake), std::move(route), [this] { flush(); });
    read(input_);
  }

 private:
  void on_read(size_t size, bool is_end_of_input) override {
    const Instant last_heard = session_->last_heard();
    if (is_end_of_input || !session_->receive({input_.data(), size})) return close();
    if (is_open() && session_->last_heard() != last_heard) mark_active();
    flush_and_read();
  }

  void on_drained() override { flush_and_read(); }
  void on_closed() override { session_.reset(); }
  bool is_authenticated() const override { return session_->is_authenticated(); }

  void flush() {
    const auto self = shared_from_this();
    if (is_open() && !has_unsent()) send(session_->take_output());
    if (is_open()) set_held_bytes(session_->output_size());
  }

  void flush_and_read() {
    flush();
    // We stop reading from a node cache that does not read. Its pings then fail, and it moves to another replica.
    if (is_open() && !has_unsent() && !is_reading()) read(input_);
  }

  /// Null once the connection is closed.
  std::shared_ptr<Subscribers::Session> session_;
  /// This is small because there are thousands of connections, and they receive little besides pings.
  std::array<char, 1024> input_;
};

bool SubscriptionServer::Handshake::answer(std::string_view message, AcceptedConnection& connection,
                                           const SocketAddress& node, const std::shared_ptr<const Route>& route) {
  // The handshake must be the connection's first two messages, so that no query is under way when the socket moves.
  SubscriptionServer& server = *server_;
  const bool is_first = handshake_.challenge.empty();
  const std::string response = handshake_.answer(message, node.address, server.hub_);
  if (!is_first || handshake_.challenge.empty()) server_ = nullptr;
  if (response.empty()) return false;

  connection.send(framed(response));
  if (!handshake_.slot || !connection.is_open() || connection.has_unsent()) return true;
  const auto subscriber = std::make_shared<Connection>(server.connections_, connection.release_socket(), node.address);
  server.connections_.add(subscriber);
  subscriber->start(server.subscribers_, node, std::move(handshake_), route);
  return true;
}

SubscriptionServer::SubscriptionServer(EventLoop& loop, Responder& responder, SubscriptionHub& hub, size_t workers,
                                       size_t max_unsent_bytes)
    : hub_(hub),
      subscribers_(hub, responder, loop, Random::seeded_by_system(), Subscribers::Limits().shared_among(workers)),
      connections_(loop, {.unsent_bytes = max_unsent_bytes, .idle_timeout = subscriber_idle_timeout}) {}

}  // namespace rollcall::dns
