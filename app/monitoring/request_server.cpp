#include "app/monitoring/request_server.hpp"

#include <sys/socket.h>

#include <deque>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/write.hpp>

namespace rollcall::monitor {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr size_t max_clients = 64;
constexpr Duration client_timeout = 5s;
constexpr Duration accept_retry_delay = 50ms;

class Client : public std::enable_shared_from_this<Client> {
 public:
  Client(EventLoop& loop, Descriptor socket, Respond respond)
      : socket_(loop.context(), socket.release()),
        respond_(std::move(respond)),
        deadline_(loop.after(client_timeout, [this] { close(); })) {}

  void read() {
    socket_.async_read_some(asio::buffer(request_) + size_, [self = shared_from_this()](error_code error, size_t size) {
      if (!error && size > 0 && self->socket_.is_open()) self->on_data(size);
    });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  void on_data(size_t size) {
    size_ += size;
    auto reply = respond_({request_.data(), size_});
    if (!reply) return read();
    reply_ = std::move(*reply);
    asio::async_write(socket_, asio::buffer(reply_), [self = shared_from_this()](error_code, size_t) {});
  }

  asio::posix::stream_descriptor socket_;
  Respond respond_;
  Handle deadline_;
  std::array<char, 8192> request_{};
  size_t size_ = 0;
  std::string reply_;
};

class Listener : public std::enable_shared_from_this<Listener> {
 public:
  Listener(EventLoop& loop, Descriptor socket, Respond respond)
      : loop_(loop), socket_(loop.context(), socket.release()), respond_(std::move(respond)) {}
  ~Listener() {
    while (!clients_.empty()) drop_oldest();
  }

  void await_client() {
    socket_.async_wait(asio::posix::descriptor_base::wait_read, [weak = weak_from_this()](error_code) {
      if (const auto self = weak.lock()) self->accept();
    });
  }

 private:
  void accept() {
    std::erase_if(clients_, [](const auto& client) { return client.expired(); });
    // Giving up a descriptor that was kept for this lets a probe in even when others have taken all the rest.
    spare_ = Descriptor();
    Descriptor socket(::accept4(socket_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    const bool starved = !socket && errno != EAGAIN && errno != ECONNABORTED;
    spare_ = Descriptor(::fcntl(socket_.native_handle(), F_DUPFD_CLOEXEC, 0));
    if (starved && clients_.empty()) {
      retry_ = loop_.after(accept_retry_delay, [this] { await_client(); });
      return;
    }
    if (starved || (socket && clients_.size() == max_clients)) drop_oldest();
    if (socket) {
      const auto client = std::make_shared<Client>(loop_, std::move(socket), respond_);
      client->read();
      clients_.push_back(client);
    }
    await_client();
  }

  void drop_oldest() {
    if (const auto client = clients_.front().lock()) client->close();
    clients_.pop_front();
  }

  EventLoop& loop_;
  asio::posix::stream_descriptor socket_;
  Respond respond_;
  std::deque<std::weak_ptr<Client>> clients_;
  Descriptor spare_{::fcntl(socket_.native_handle(), F_DUPFD_CLOEXEC, 0)};
  Handle retry_;
};

}  // namespace

Handle serve_requests(EventLoop& loop, Descriptor listener, Respond respond) {
  auto served = std::make_shared<Listener>(loop, std::move(listener), std::move(respond));
  served->await_client();
  return served;
}

}  // namespace rollcall::monitor
