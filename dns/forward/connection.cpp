#include "dns/forward/connection.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>

#include <vector>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>

#include "base/net/sockets.hpp"
#include "dns/wire/framing.hpp"
#include "dns/wire/protocol.hpp"

namespace rollcall::dns {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

asio::generic::stream_protocol::endpoint to_endpoint(const SocketAddress& address) {
  const NativeAddress native = to_native(address);
  return {&native, native.size()};
}

class AsioConnection final : public UpstreamConnection, public std::enable_shared_from_this<AsioConnection> {
 public:
  AsioConnection(EventLoop& loop, Callbacks callbacks)
      : loop_(loop), socket_(loop.context()), callbacks_(std::move(callbacks)) {}

  void connect(const LinkOptions& options, const std::optional<TlsTarget>& tls) {
    // Over TLS, replies come in bursts.
    chunk_.resize(tls ? 8192 : 2048);
    if (tls) {
      tls_ = std::make_shared<TlsSession>(*tls->context, tls->server_name, tls->ticket);
      if (!tls->protocols.empty()) tls_->offer_protocols(tls->protocols);
      handshakes_ = tls->handshakes;
    }
    const auto server = to_endpoint(options.server);
    socket_.open(server.protocol());
    ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    if (options.source) socket_.bind(to_endpoint({*options.source, 0}));
    if (options.max_segment_size)
      set_option(socket_.native_handle(), IPPROTO_TCP, TCP_MAXSEG, *options.max_segment_size);
    socket_.async_connect(server, then(&AsioConnection::on_connected));
  }

  bool is_writable() const override { return is_established_ && !closed_ && sending_.empty(); }

  void send_bytes(std::string bytes) override {
    if (!tls_) return write(std::move(bytes));
    tls_->send(bytes);
    write(tls_->take_output());
  }

  void close() override {
    closed_ = true;
    error_code ignored;
    socket_.close(ignored);
  }

  TlsTicket ticket() const override { return tls_ && is_established_ ? tls_->ticket() : nullptr; }
  std::string_view protocol() const override { return tls_ && is_established_ ? tls_->protocol() : ""; }

 private:
  using Step = void (AsioConnection::*)(size_t transferred);

  /// A completion handler that goes on with `next`, unless the operation failed.
  struct Continuation {
    std::shared_ptr<AsioConnection> self;
    Step next;

    void operator()(error_code error, size_t transferred = 0) const {
      if (self->closed_) return;
      if (error) return self->fail(error.message());
      std::invoke(next, *self, transferred);
    }
  };

  Continuation then(Step next) { return {shared_from_this(), next}; }

  void on_connected(size_t /*transferred*/) {
    set_option(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, 1);
    if (tls_) return continue_handshake({});
    is_established_ = true;
    read();
    callbacks_.on_writable();
  }

  /// Only the session goes to the other thread, so that the socket is never destroyed there.
  void continue_handshake(std::string received) {
    handshakes_->post([&loop = loop_, weak = weak_from_this(), tls = tls_, received = std::move(received)] {
      if (weak.expired()) return;
      std::string early;
      const std::string failure = tls->receive(received, early);
      loop.post([weak, failure, early] {
        if (const auto self = weak.lock(); self && !self->closed_) self->on_handshake_step(failure, early);
      });
    });
  }

  /// An HTTP/2 server speaks first, so its settings may come with the end of the handshake.
  void on_handshake_step(const std::string& failure, const std::string& early) {
    if (!failure.empty()) return fail(failure);
    is_established_ = tls_->is_established();
    write(tls_->take_output());
    read();
    if (callbacks_.on_bytes && !early.empty()) callbacks_.on_bytes(early);
    if (is_writable()) callbacks_.on_writable();
  }

  void write(std::string bytes) {
    if (!sending_.empty()) {
      queued_ += bytes;
    } else if (!(sending_ = std::move(bytes)).empty()) {
      asio::async_write(socket_, asio::buffer(sending_), then(&AsioConnection::on_written));
    }
  }

  void on_written(size_t /*transferred*/) {
    sending_.clear();
    write(std::exchange(queued_, {}));
    if (is_writable()) callbacks_.on_writable();
  }

  /// A read is always under way, so that the server's closing of an idle connection is noticed at once.
  void read() { socket_.async_read_some(asio::buffer(chunk_), then(&AsioConnection::on_read)); }

  void on_read(size_t transferred) {
    const std::string_view received(chunk_.data(), transferred);
    if (!is_established_) return continue_handshake(std::string(received));
    if (!tls_) unread_ += received;
    const std::string failure = tls_ ? tls_->receive(received, unread_) : "";

    const bool is_incomplete = !callbacks_.on_bytes && (!deliver_messages() || !unread_.empty());
    if (callbacks_.on_bytes && !unread_.empty()) callbacks_.on_bytes(std::exchange(unread_, {}));
    if (closed_) return;
    if (!failure.empty()) return fail(failure);
    // A server with Nagle's algorithm would otherwise hold the rest for 40 ms, until we acknowledge the first part.
    if (is_incomplete || (callbacks_.awaits_more && callbacks_.awaits_more()))
      set_option(socket_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, 1);
    // The buffer starts small, since a pool has many connections and most replies are short.
    if (transferred == chunk_.size() && chunk_.size() < max_message_size) chunk_.resize(2 * chunk_.size());
    read();
  }

  bool deliver_messages() {
    std::string_view rest = unread_;
    for (auto message = take_frame(rest); message && !closed_; message = take_frame(rest))
      callbacks_.on_message(*message);
    if (rest.size() == unread_.size()) return false;
    unread_ = std::string(rest);
    return true;
  }

  void fail(const std::string& cause) {
    close();
    callbacks_.on_error(cause);
  }

  EventLoop& loop_;
  asio::generic::stream_protocol::socket socket_;
  std::shared_ptr<TlsSession> tls_;
  Scheduler* handshakes_ = nullptr;
  Callbacks callbacks_;
  bool is_established_ = false;
  bool closed_ = false;
  std::string sending_;
  std::string queued_;
  std::string unread_;
  std::vector<char> chunk_;
};

}  // namespace

std::shared_ptr<UpstreamConnection> UpstreamConnection::open(EventLoop& loop, const LinkOptions& options,
                                                             const std::optional<TlsTarget>& tls, Callbacks callbacks) {
  auto connection = std::make_shared<AsioConnection>(loop, std::move(callbacks));
  connection->connect(options, tls);
  return connection;
}

}  // namespace rollcall::dns
