#include "plugins/dnstap/frame_listener.hpp"

#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "base/error.hpp"
#include "base/net/sockets.hpp"
#include "base/tls/server_stream.hpp"

namespace rollcall::dns {
namespace {

constexpr size_t max_tap_readers = 16;
constexpr Duration tap_greeting_timeout = 5s;

FileDescriptor listen_at_path(const std::string& path) {
  sockaddr_un native{AF_UNIX, {}};
  path.copy(native.sun_path, sizeof native.sun_path - 1);
  const auto* address = reinterpret_cast<const sockaddr*>(&native);
  const auto open = [] { return FileDescriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); };
  // A server that was killed leaves its socket behind. Anything else there is not ours to remove.
  struct stat status {};
  if (::lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode)) {
    const FileDescriptor probe = open();
    if (::connect(probe.get(), address, sizeof native) != 0 && errno == ECONNREFUSED) ::unlink(path.c_str());
  }
  FileDescriptor socket = open();
  if (::bind(socket.get(), address, sizeof native) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    throw_errno("cannot listen");
  return socket;
}

}  // namespace

/// One collector's connection.
class FrameListener::Reader : public std::enable_shared_from_this<Reader> {
 public:
  Reader(EventLoop& loop, FileDescriptor socket, std::unique_ptr<TlsServerStream> tls)
      : socket_(loop.context(), socket.release()),
        tls_(std::move(tls)),
        deadline_(loop.after(tap_greeting_timeout, [this] { close(); })) {}

  /// Goes on with the greeting, and then only listens for the end.
  void advance() {
    if (phase_ == Phase::connecting && (!tls_ || tls_->is_established())) {
      phase_ = Phase::offering;
      send(control_frame(FrameControl::ready));
    }
    if (phase_ == Phase::offering && received_.size() >= control_frame_head_size) {
      if (!is_accept_frame(received_)) return close();
      phase_ = Phase::reading;
      deadline_.reset();
      send(control_frame(FrameControl::start));
    }
    if (is_reading()) received_.clear();
    if (is_open()) read();
  }

  void send(std::string_view bytes) {
    unsent_ += tls_ ? std::string_view(tls_->encrypt(bytes)) : bytes;
    flush();
  }

  void close() {
    boost::system::error_code ignored;
    socket_.close(ignored);
    if (tls_) tls_->finish();
  }

  bool is_open() const { return socket_.is_open(); }
  bool is_reading() const { return phase_ == Phase::reading; }
  size_t backlog() const { return unsent_.size(); }

 private:
  enum class Phase { connecting, offering, reading };

  void read() {
    const std::span<char> room = tls_ ? tls_->buffer() : std::span<char>(chunk_);
    socket_.async_read_some(boost::asio::buffer(room.data(), room.size()),
                            [self = shared_from_this()](boost::system::error_code error, size_t size) {
                              if (error || !self->is_open()) return self->close();
                              if (self->tls_)
                                return self->tls_->receive(size, [raw = self.get()] { raw->on_decrypted(); });
                              self->received_.append(self->chunk_.data(), size);
                              self->advance();
                            });
  }

  void on_decrypted() {
    while (tls_->has_plaintext()) received_.append(chunk_.data(), tls_->take_plaintext(chunk_));
    unsent_ += tls_->take_output();
    flush();
    tls_->has_ended() ? close() : advance();
  }

  void flush() {
    if (unsent_.empty() || awaits_room_ || !is_open()) return;
    const ssize_t sent = ::send(socket_.native_handle(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return close();
    unsent_.erase(0, static_cast<size_t>(std::max<ssize_t>(sent, 0)));
    awaits_room_ = !unsent_.empty();
    if (!awaits_room_) return;
    socket_.async_wait(boost::asio::posix::descriptor_base::wait_write,
                       [self = shared_from_this()](boost::system::error_code) {
                         self->awaits_room_ = false;
                         self->flush();
                       });
  }

  boost::asio::posix::stream_descriptor socket_;
  std::unique_ptr<TlsServerStream> tls_;
  Handle deadline_;
  Phase phase_ = Phase::connecting;
  bool awaits_room_ = false;
  std::string received_;
  std::string unsent_;
  std::array<char, 512> chunk_{};
};

FrameListener::FrameListener(TapEndpoint endpoint, std::unique_ptr<FrameQueue> queue, Log log)
    : endpoint_(std::move(endpoint)), queue_(std::move(queue)), log_(std::move(log)) {}

FrameListener::~FrameListener() {
  loop_.stop();
  distribute();
  for (const auto& reader : readers_) {
    if (reader->is_reading()) reader->send(control_frame(FrameControl::stop));
    reader->close();
  }
  if (acceptor_ && endpoint_.is_local()) ::unlink(endpoint_.address.c_str());
}

void FrameListener::start(TlsServerSource tls) {
  loop_.post([this, tls = std::move(tls)] { tls_ = tls; });
  if (std::exchange(is_started_, true)) return;
  loop_.post([this] {
    ticks_ = loop_.every(FrameQueue::interval, [this] { distribute(); });
    listen();
  });
  loop_.start("dnstap");
}

void FrameListener::listen() try {
  const SocketAddress host = endpoint_.is_local() ? SocketAddress() : endpoint_.resolve();
  acceptor_ = accept_connections(
      loop_,
      endpoint_.is_local() ? listen_at_path(endpoint_.address)
                           : bind_socket(SOCK_STREAM, {dual_stack(host.address), host.port}, PortSharing::exclusive),
      [this](FileDescriptor socket, const SocketAddress& peer) { admit(std::move(socket), peer.address); },
      [this] { return displace_newcomer(); });
} catch (const std::exception& error) {
  if (complaints_.is_new(error.what())) log_.warning("dnstap: {}: {}; trying again", endpoint_.address, error.what());
  retry_ = loop_.after(1s, [this] { listen(); });
}

void FrameListener::admit(FileDescriptor socket, const Address& peer) {
  if (readers_.size() >= max_tap_readers && !displace_newcomer()) return;
  // A collector that vanished would otherwise keep its place for as long as there is nothing to send.
  set_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  auto tls = tls_ ? std::make_unique<TlsServerStream>(tls_(), peer, handshakes_, loop_) : nullptr;
  readers_.emplace_back(std::make_shared<Reader>(loop_, std::move(socket), std::move(tls)))->advance();
}

bool FrameListener::displace_newcomer() {
  const auto victim =
      std::ranges::find_if(readers_, [](const auto& reader) { return !reader->is_reading() || !reader->is_open(); });
  if (victim == readers_.end()) return false;
  (*victim)->close();
  readers_.erase(victim);
  return true;
}

void FrameListener::distribute() {
  std::erase_if(readers_, [](const auto& reader) { return !reader->is_open(); });
  const uint64_t frames = queue_->take(batch_);
  for (const auto& reader : readers_) {
    if (frames == 0 || !reader->is_reading()) continue;
    if (reader->backlog() < queue_->capacity()) {
      reader->send(batch_);
    } else {
      queue_->count_dropped(frames);
    }
  }
}

}  // namespace rollcall::dns
