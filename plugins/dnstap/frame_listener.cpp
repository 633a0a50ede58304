#include "plugins/dnstap/frame_listener.hpp"

#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "base/net/accepted_connection.hpp"
#include "base/net/sockets.hpp"
#include "base/tls/server_stream.hpp"

namespace rollcall::dns {
namespace {

constexpr size_t max_collectors = 16;

FileDescriptor listen_at_path(const std::string& path) {
  sockaddr_un native{AF_UNIX, {}};
  path.copy(native.sun_path, sizeof native.sun_path - 1);
  const auto* address = reinterpret_cast<const sockaddr*>(&native);
  const auto open = [] { return FileDescriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); };
  // A server that was killed leaves its socket behind. We remove only a socket on which nothing is listening.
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
class FrameListener::Collector final : public AcceptedConnection {
 public:
  using AcceptedConnection::AcceptedConnection;

  /// Continues the Frame Streams handshake. After that, it reads only to notice that the collector has gone.
  void advance() {
    if (phase_ == Phase::connecting && !is_handshaking()) {
      phase_ = Phase::offering;
      send(control_frame(FrameControl::ready));
    }
    if (phase_ == Phase::offering && received_.size() >= control_frame_head_size) {
      if (!is_accept_frame(received_)) return close();
      phase_ = Phase::streaming;
      send(control_frame(FrameControl::start));
    }
    if (is_streaming()) received_.clear();
    if (is_open()) read(chunk_);
  }

  bool is_streaming() const { return phase_ == Phase::streaming; }

 private:
  enum class Phase { connecting, offering, streaming };

  void on_read(size_t size, bool is_end_of_input) override {
    received_.append(chunk_.data(), size);
    is_end_of_input ? close() : advance();
  }

  /// The table's idle timeout limits only the handshake.
  bool has_own_timeouts() const override { return is_streaming(); }

  Phase phase_ = Phase::connecting;
  std::string received_;
  std::array<char, 512> chunk_{};
};

FrameListener::FrameListener(TapEndpoint endpoint, std::unique_ptr<FrameQueue> queue, Log log)
    : endpoint_(std::move(endpoint)), queue_(std::move(queue)), log_(std::move(log)) {}

FrameListener::~FrameListener() {
  loop_.stop();
  distribute();
  for (const auto& collector : collectors_) {
    if (collector->is_streaming()) collector->send(control_frame(FrameControl::stop));
    collector->close();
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
      [this] { return evict_unfinished_handshake(); });
} catch (const std::exception& error) {
  if (logged_errors_.is_new(error.what()))
    log_.warning("dnstap: {}: {}; trying again", endpoint_.address, error.what());
  retry_ = loop_.after(1s, [this] { listen(); });
}

void FrameListener::admit(FileDescriptor socket, const Address& peer) {
  if (collectors_.size() >= max_collectors && !evict_unfinished_handshake()) return;
  // Without keepalive, a dead collector would keep its slot for as long as there is nothing to send.
  set_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  auto tls = tls_ ? std::make_unique<TlsServerStream>(tls_(), peer, handshakes_, loop_) : nullptr;
  const auto collector = std::make_shared<Collector>(connections_, std::move(socket), peer, std::move(tls));
  connections_.add(collector);
  collectors_.push_back(collector);
  collector->advance();
}

bool FrameListener::evict_unfinished_handshake() {
  const auto victim = std::ranges::find_if(
      collectors_, [](const auto& collector) { return !collector->is_streaming() || !collector->is_open(); });
  if (victim == collectors_.end()) return false;
  (*victim)->close();
  collectors_.erase(victim);
  return true;
}

void FrameListener::distribute() {
  std::erase_if(collectors_, [](const auto& collector) { return !collector->is_open(); });
  const uint64_t frames = queue_->take(batch_);
  for (const auto& collector : collectors_) {
    if (frames == 0 || !collector->is_streaming()) continue;
    if (collector->unsent_size() < queue_->capacity()) {
      collector->send(batch_);
    } else {
      queue_->count_dropped(frames);
    }
  }
}

}  // namespace rollcall::dns
