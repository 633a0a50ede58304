#include "dns/server/subscription_server.hpp"

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>

namespace rollcall::dns {
namespace {

/// A node pings more than once a second.
constexpr Duration longest_silence = 30s;

}  // namespace

class SubscriptionServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(SubscriptionServer& server, FileDescriptor socket)
      : server_(server), socket_(server.loop_.context(), {AF_INET, IPPROTO_TCP}, socket.get()) {
    socket.release();
  }

  void start(const SocketAddress& node, Greeting greeting, std::shared_ptr<const Route> route) {
    session_ =
        server_.subscribers_.add(node, std::move(greeting), std::move(route), [this] { shared_from_this()->flush(); });
    place_ = server_.connections_.insert(server_.connections_.end(), shared_from_this());
    read();
  }

  void close() {
    if (!session_) return;
    const auto self = shared_from_this();
    boost::system::error_code ignored;
    socket_.close(ignored);
    session_.reset();
    recount();
    server_.connections_.erase(place_);
  }

  const Subscribers::Session& session() const { return *session_; }
  size_t unsent_bytes() const { return counted_; }

 private:
  void read() {
    // A node that does not read is not read from either, so its pings fail and it moves.
    if (!session_ || !unsent_.empty() || std::exchange(is_reading_, true)) return;
    socket_.async_read_some(boost::asio::buffer(input_),
                            [self = shared_from_this()](boost::system::error_code error, size_t size) {
                              self->is_reading_ = false;
                              if (!self->session_) return;
                              if (error || !self->session_->receive({self->input_.data(), size})) return self->close();
                              self->flush();
                              self->read();
                            });
  }

  void flush() {
    if (unsent_.empty()) {
      unsent_ = session_->take_output();
      write();
    }
    recount();
    server_.enforce_unsent_limit();
  }

  void write() {
    if (unsent_.empty()) return;
    const ssize_t written =
        ::send(socket_.native_handle(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (written < 0 && errno != EAGAIN && errno != EINTR) return close();
    unsent_.substr(static_cast<size_t>(std::max<ssize_t>(written, 0))).swap(unsent_);
    if (unsent_.empty()) return;
    socket_.async_wait(boost::asio::socket_base::wait_write, [self = shared_from_this()](boost::system::error_code) {
      if (self->session_) self->write();
      if (self->session_) self->flush();
      self->read();
    });
  }

  void recount() {
    server_.unsent_bytes_ -= counted_;
    counted_ = session_ ? unsent_.size() + session_->output_size() : 0;
    server_.unsent_bytes_ += counted_;
  }

  SubscriptionServer& server_;
  boost::asio::generic::stream_protocol::socket socket_;
  /// Null once it is closed.
  std::shared_ptr<Subscribers::Session> session_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
  std::string unsent_;
  size_t counted_ = 0;
  bool is_reading_ = false;
  /// Small, since there are thousands, and nearly all that they get is pings.
  std::array<char, 1024> input_;
};

SubscriptionServer::SubscriptionServer(EventLoop& loop, Responder& responder, SubscriptionHub& hub, size_t workers,
                                       size_t max_unsent_bytes)
    : loop_(loop), hub_(hub), max_unsent_bytes_(max_unsent_bytes), subscribers_(hub, responder, loop, workers) {}

SubscriptionServer::~SubscriptionServer() {
  while (!connections_.empty()) connections_.front()->close();
}

void SubscriptionServer::adopt(FileDescriptor socket, const SocketAddress& node, Greeting greeting,
                               std::shared_ptr<const Route> route) {
  std::make_shared<Connection>(*this, std::move(socket))->start(node, std::move(greeting), std::move(route));
  if (!sweep_) close_silent();
}

void SubscriptionServer::close_silent() {
  const Instant now = loop_.now();
  for (auto next = connections_.begin(); next != connections_.end();) {
    Connection& connection = **next++;
    if (now - connection.session().last_heard() > longest_silence) connection.close();
  }
  sweep_ = connections_.empty() ? nullptr : loop_.after(longest_silence / 3, [this] { close_silent(); });
}

void SubscriptionServer::enforce_unsent_limit() {
  const auto rank = [](const auto& each) {
    return std::pair(each->unsent_bytes() > 0 && !each->session().is_keyed(), each->unsent_bytes());
  };
  while (unsent_bytes_ > max_unsent_bytes_) (*std::ranges::max_element(connections_, {}, rank))->close();
}

}  // namespace rollcall::dns
