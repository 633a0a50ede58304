#include <map>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>

#include "dns/forward/link.hpp"
#include "dns/wire/framing.hpp"

namespace rollcall::dns {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

class TlsConnection : public std::enable_shared_from_this<TlsConnection> {
 public:
  TlsConnection(EventLoop& loop, asio::ssl::context& context, Duration expire)
      : loop_(loop), stream_(loop.context(), context), expire_(expire) {}

  void connect(const SocketAddress& server, const std::string& name) {
    expect_server_name(stream_.native_handle(), name);
    const tcp::endpoint endpoint(asio::ip::make_address(server.address.to_string()), server.port);
    stream_.next_layer().async_connect(endpoint, then([this] {
                                         error_code ignored;
                                         stream_.next_layer().set_option(tcp::no_delay(true), ignored);
                                         stream_.async_handshake(asio::ssl::stream_base::client, then([this] {
                                                                   writing_ = false;
                                                                   write();
                                                                   read();
                                                                 }));
                                       }));
  }

  bool is_usable() const { return usable_; }

  Handle ask(std::string query, Link::Done done) {
    // Under TLS an ID need only tell replies apart.
    while (pending_.contains(++last_id_)) {
    }
    store16(query.data(), last_id_);
    pending_[last_id_] = std::move(done);
    queued_ += framed(query);
    expiry_.reset();
    write();
    return {this, [self = shared_from_this(), id = last_id_, replies = replies_](void*) { self->forget(id, replies); }};
  }

  void close() {
    usable_ = false;
    error_code ignored;
    stream_.next_layer().close(ignored);
  }

 private:
  /// A completion handler that goes on with `next`, unless the operation failed.
  struct Continuation {
    std::shared_ptr<TlsConnection> self;
    std::function<void()> next;

    void operator()(error_code error, size_t size = 0) const {
      self->transferred_ = size;
      error ? self->fail(error) : next();
    }
  };
  Continuation then(std::function<void()> next) { return {shared_from_this(), std::move(next)}; }

  void write() {
    if (writing_ || queued_.empty()) return;
    writing_ = true;
    sending_ = std::exchange(queued_, {});
    asio::async_write(stream_, asio::buffer(sending_), then([this] {
                        writing_ = false;
                        write();
                      }));
  }

  void read() {
    stream_.async_read_some(asio::buffer(chunk_), then([this] {
                              unread_.append(chunk_.data(), transferred_);
                              std::string_view rest = unread_;
                              while (const auto reply = take_frame(rest)) deliver(std::string(*reply));
                              unread_.erase(0, unread_.size() - rest.size());
                              read();
                            }));
  }

  void deliver(std::string reply) {
    ++replies_;
    const auto entry = reply.size() >= header_size ? pending_.find(load16(reply.data())) : pending_.end();
    if (entry != pending_.end() && entry->second) std::exchange(entry->second, nullptr)({std::move(reply)});
  }

  void forget(uint16_t id, uint64_t replies_when_asked) {
    // Nothing at all in the time that one query may take: the path is likely dead.
    if (replies_ == replies_when_asked) usable_ = false;
    pending_.erase(id);
    if (!pending_.empty()) return;
    if (!usable_) return close();
    expiry_ = loop_.after(expire_, [this] { close(); });
  }

  void fail(error_code error) {
    close();
    const std::string cause = error.message() + verification_failure(stream_.native_handle());
    std::vector<uint16_t> ids;
    for (const auto& [id, done] : pending_) ids.push_back(id);
    for (const uint16_t id : ids) {
      const auto entry = pending_.find(id);
      if (entry != pending_.end() && entry->second)
        std::exchange(entry->second, nullptr)({"", Rcode::server_failure, cause});
    }
  }

  EventLoop& loop_;
  asio::ssl::stream<tcp::socket> stream_;
  Duration expire_;
  /// An entry stays, emptied, until its handle is dropped.
  std::map<uint16_t, Link::Done> pending_;
  uint16_t last_id_ = 0;
  uint64_t replies_ = 0;
  bool usable_ = true;
  /// Also true while connecting, so that queries wait in the queue.
  bool writing_ = true;
  std::string queued_;
  std::string sending_;
  std::string unread_;
  std::array<char, 4096> chunk_{};
  size_t transferred_ = 0;
  Handle expiry_;
};

class TlsLink final : public Link {
 public:
  TlsLink(EventLoop& loop, const SocketAddress& server, Duration expire, std::shared_ptr<asio::ssl::context> context,
          std::string name)
      : loop_(loop), server_(server), expire_(expire), context_(std::move(context)), name_(std::move(name)) {}
  ~TlsLink() override {
    if (connection_) connection_->close();
  }

  Handle ask(std::string query, Transport /*transport*/, Done done) override {
    if (!connection_ || !connection_->is_usable()) {
      connection_ = std::make_shared<TlsConnection>(loop_, *context_, expire_);
      connection_->connect(server_, name_);
    }
    return connection_->ask(std::move(query), std::move(done));
  }

 private:
  EventLoop& loop_;
  SocketAddress server_;
  Duration expire_;
  std::shared_ptr<asio::ssl::context> context_;
  std::string name_;
  std::shared_ptr<TlsConnection> connection_;
};

}  // namespace

std::unique_ptr<Link> make_tls_link(EventLoop& loop, const SocketAddress& server, Duration expire,
                                    std::shared_ptr<asio::ssl::context> context, std::string server_name) {
  return std::make_unique<TlsLink>(loop, server, expire, std::move(context), std::move(server_name));
}

}  // namespace rollcall::dns
