#include "server/monitoring/request_server.hpp"

#include <array>
#include <span>

#include "base/net/accepted_connection.hpp"

namespace rollcall::monitoring {

namespace {

/// A client has this long for its whole request and the reply, since its connection is never marked active.
constexpr ConnectionLimits request_limits{.connections = 64, .idle_timeout = 5s};

/// Reads one request, sends its reply, and closes.
class RequestConnection final : public AcceptedConnection {
 public:
  RequestConnection(ConnectionTable& table, FileDescriptor socket, const Address& peer, ConnectionHandler handler)
      : AcceptedConnection(table, std::move(socket), peer, std::move(handler.tls)),
        respond_(std::move(handler.respond)) {}

  void read_more() {
    if (size_ == request_.size()) return close();
    read(std::span(request_).subspan(size_));
  }

 private:
  void on_read(size_t size, bool is_end_of_input) override {
    size_ += size;
    const auto send_reply = [this, self = shared_from_this()](const std::string& reply) {
      has_replied_ = true;
      send(reply);
      if (!has_unsent()) close();
    };
    // It is copied because replying closes the connection, which drops `respond_`.
    if (const Respond respond = respond_; size > 0 && respond({request_.data(), size_}, send_reply)) return;
    is_end_of_input ? close() : read_more();
  }

  void on_drained() override {
    if (has_replied_) close();
  }

  void on_closed() override { respond_ = nullptr; }

  Respond respond_;
  bool has_replied_ = false;
  size_t size_ = 0;
  std::array<char, 8192> request_{};
};

}  // namespace

std::shared_ptr<Listener> serve_requests(EventLoop& loop, FileDescriptor listener, MakeHandler make_handler) {
  // The listener owns the table through these closures, so dropping it closes the connections.
  const auto table = std::make_shared<ConnectionTable>(loop, request_limits);
  const auto admit = [table, make_handler = std::move(make_handler)](FileDescriptor socket, const SocketAddress& peer) {
    ConnectionHandler handler = make_handler(socket.get(), peer.address);
    if (!handler.respond) return;
    const auto connection =
        std::make_shared<RequestConnection>(*table, std::move(socket), peer.address, std::move(handler));
    table->add(connection);
    connection->read_more();
  };
  return accept_connections(loop, std::move(listener), admit, [table] { return table->close_one(); });
}

}  // namespace rollcall::monitoring
