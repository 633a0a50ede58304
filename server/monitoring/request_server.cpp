#include "server/monitoring/request_server.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <deque>
#include <map>
#include <span>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/write.hpp>

#include "base/net/acceptor.hpp"

namespace rollcall::monitoring {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr size_t max_clients = 64;
constexpr Duration client_timeout = 5s;

class Client : public std::enable_shared_from_this<Client> {
 public:
  Client(EventLoop& loop, FileDescriptor socket, Reception reception)
      : socket_(loop.context(), socket.release()),
        respond_(std::move(reception.respond)),
        tls_(std::move(reception.tls)),
        deadline_(loop.after(client_timeout, [this] { close(); })) {}

  void read() {
    const std::span<char> room = tls_ ? tls_->buffer() : std::span(request_).subspan(size_);
    socket_.async_read_some(asio::buffer(room.data(), room.size()),
                            [self = shared_from_this()](error_code error, size_t size) {
                              if (error || size == 0 || !self->socket_.is_open()) return;
                              if (!self->tls_) return self->on_data(size);
                              self->tls_->receive(size, [self] { self->on_decrypted(); });
                            });
  }

  void close() {
    // Work that is under way for this client may be all that holds it.
    const auto self = shared_from_this();
    error_code ignored;
    socket_.close(ignored);
    respond_ = nullptr;
    if (tls_) tls_->finish();
  }

 private:
  void on_decrypted() {
    reply_ = tls_->take_output();
    asio::async_write(socket_, asio::buffer(reply_), [self = shared_from_this()](error_code error, size_t) {
      if (error || !self->socket_.is_open() || self->tls_->has_ended() || self->size_ == self->request_.size()) return;
      if (!self->tls_->has_plaintext()) return self->read();
      self->on_data(self->tls_->take_plaintext(std::span(self->request_).subspan(self->size_)));
    });
  }

  void on_data(size_t size) {
    size_ += size;
    const auto send_reply = [self = shared_from_this()](std::string reply) { self->send(std::move(reply)); };
    if (!respond_({request_.data(), size_}, send_reply)) read();
  }

  void send(std::string reply) {
    reply_ = tls_ ? tls_->encrypt(reply) : std::move(reply);
    if (tls_) reply_ += tls_->finish();
    asio::async_write(socket_, asio::buffer(reply_),
                      [self = shared_from_this()](error_code, size_t) { self->close(); });
  }

  asio::posix::stream_descriptor socket_;
  Respond respond_;
  std::unique_ptr<TlsServerStream> tls_;
  Handle deadline_;
  std::array<char, 8192> request_{};
  size_t size_ = 0;
  std::string reply_;
};

class RequestServer final : public Listener {
 public:
  RequestServer(EventLoop& loop, FileDescriptor listener, Receive receive, Admit admits)
      : loop_(loop),
        receive_(std::move(receive)),
        admits_(std::move(admits)),
        acceptor_(accept_connections(
            loop, std::move(listener),
            [this](FileDescriptor socket, const SocketAddress& peer) { admit(std::move(socket), peer.address); },
            [this] { return make_room(); })) {}
  RequestServer(const RequestServer&) = delete;
  RequestServer& operator=(const RequestServer&) = delete;
  ~RequestServer() override {
    while (make_room()) {
    }
  }

  void step_aside() override { acceptor_->step_aside(); }

 private:
  struct Visit {
    Address peer;
    std::weak_ptr<Client> client;
  };

  void admit(FileDescriptor socket, const Address& peer) {
    if (admits_ && !admits_(socket.get())) return;
    std::erase_if(clients_, [](const Visit& visit) { return visit.client.expired(); });
    if (clients_.size() == max_clients) make_room();
    const auto client = std::make_shared<Client>(loop_, std::move(socket), receive_(peer));
    client->read();
    clients_.push_back({peer, client});
  }

  /// Closes the oldest connection of the address that has most, so that no pod can cut off a kubelet's probe.
  bool make_room() {
    if (clients_.empty()) return false;
    std::map<Address, size_t> counts;
    for (const Visit& visit : clients_) ++counts[visit.peer];
    const auto victim = std::ranges::max_element(clients_, {}, [&](const Visit& visit) { return counts[visit.peer]; });
    if (const auto client = victim->client.lock()) client->close();
    clients_.erase(victim);
    return true;
  }

  EventLoop& loop_;
  Receive receive_;
  Admit admits_;
  std::deque<Visit> clients_;
  std::shared_ptr<Listener> acceptor_;
};

}  // namespace

std::shared_ptr<Listener> serve_requests(EventLoop& loop, FileDescriptor listener, Respond respond, Admit admits) {
  const auto receive = [respond = std::move(respond)](const Address&) { return Reception{respond}; };
  return std::make_shared<RequestServer>(loop, std::move(listener), receive, std::move(admits));
}

std::shared_ptr<Listener> serve_receptions(EventLoop& loop, FileDescriptor listener, Receive receive) {
  return std::make_shared<RequestServer>(loop, std::move(listener), std::move(receive), nullptr);
}

}  // namespace rollcall::monitoring
