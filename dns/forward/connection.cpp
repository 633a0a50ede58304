#include "dns/forward/connection.hpp"

#include <fcntl.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>

#include "base/sockets.hpp"
#include "dns/wire/framing.hpp"

namespace rollcall::dns {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

class AsioConnection final : public UpstreamConnection, public std::enable_shared_from_this<AsioConnection> {
 public:
  AsioConnection(EventLoop& loop, Listener listener) : socket_(loop.context()), listener_(std::move(listener)) {}

  void connect(const LinkOptions& options, const std::optional<TlsTarget>& tls) {
    if (tls) {
      tls_ = std::make_unique<asio::ssl::stream<tcp::socket&>>(socket_, *tls->context);
      expect_server_name(tls_->native_handle(), tls->server_name);
    }
    const tcp::endpoint endpoint(asio::ip::make_address(options.server.address.to_string()), options.server.port);
    if (options.source) {
      socket_.open(endpoint.protocol());
      socket_.bind({asio::ip::make_address(options.source->to_string()), 0});
    }
    socket_.async_connect(endpoint, then(&AsioConnection::on_connected));
  }

  bool is_writable() const override { return writable_; }

  void send(std::string_view message) override {
    writable_ = false;
    sending_ = framed(message);
    if (tls_) return asio::async_write(*tls_, asio::buffer(sending_), then(&AsioConnection::on_written));
    asio::async_write(socket_, asio::buffer(sending_), then(&AsioConnection::on_written));
  }

  void close() override {
    closed_ = true;
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  using Step = void (AsioConnection::*)(size_t transferred);

  /// A completion handler that goes on with `next`, unless the operation failed.
  struct Continuation {
    std::shared_ptr<AsioConnection> self;
    Step next;

    void operator()(error_code error, size_t transferred = 0) const {
      if (self->closed_) return;
      if (error) return self->fail(error);
      std::invoke(next, *self, transferred);
    }
  };
  Continuation then(Step next) { return {shared_from_this(), next}; }

  void on_connected(size_t /*transferred*/) {
    set_option(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, 1);
    ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
    if (!tls_) return on_established(0);
    tls_->async_handshake(asio::ssl::stream_base::client, then(&AsioConnection::on_established));
  }

  void on_established(size_t /*transferred*/) {
    read();
    on_written(0);
  }

  void on_written(size_t /*transferred*/) {
    writable_ = true;
    listener_.on_writable();
  }

  /// A read is always under way, so that the server's closing of an idle connection is noticed at once.
  void read() {
    if (tls_) return tls_->async_read_some(asio::buffer(chunk_), then(&AsioConnection::on_read));
    socket_.async_read_some(asio::buffer(chunk_), then(&AsioConnection::on_read));
  }

  void on_read(size_t transferred) {
    unread_.append(chunk_.data(), transferred);
    std::string_view rest = unread_;
    for (auto message = take_frame(rest); message && !closed_; message = take_frame(rest))
      listener_.on_message(*message);
    if (rest.size() < unread_.size()) unread_ = std::string(rest);
    if (closed_) return;
    // A server that writes the size and the message apart would otherwise wait 40 ms for our acknowledgement.
    if (!unread_.empty()) set_option(socket_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, 1);
    read();
  }

  void fail(error_code error) {
    close();
    listener_.on_error(error.message() + (tls_ ? verification_failure(tls_->native_handle()) : ""));
  }

  tcp::socket socket_;
  std::unique_ptr<asio::ssl::stream<tcp::socket&>> tls_;
  Listener listener_;
  bool writable_ = false;
  bool closed_ = false;
  std::string sending_;
  std::string unread_;
  std::array<char, 2048> chunk_;
};

}  // namespace

std::shared_ptr<UpstreamConnection> UpstreamConnection::open(EventLoop& loop, const LinkOptions& options,
                                                             const std::optional<TlsTarget>& tls, Listener listener) {
  auto connection = std::make_shared<AsioConnection>(loop, std::move(listener));
  connection->connect(options, tls);
  return connection;
}

}  // namespace rollcall::dns
