#include "plugins/dnstap/frame_sender.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <optional>

#include "base/error.hpp"
#include "base/net/sockets.hpp"
#include "base/tls/session.hpp"

namespace rollcall::dns {

/// A blocking connection to a collector. The constructor performs the Frame Streams handshake. Every failure throws.
class FrameSender::Stream {
 public:
  Stream(const TapEndpoint& collector, boost::asio::ssl::context* tls) {
    connect(collector);
    if (tls != nullptr) {
      TlsSession& session = tls_.emplace(*tls, collector.address, nullptr);
      for (decrypt(session, {}); !session.is_established();) receive();
    }
    send(control_frame(FrameControl::ready));
    while (received_.size() < control_frame_head_size) receive();
    if (!is_accept_frame(received_)) refuse();
    send(control_frame(FrameControl::start));
  }

  void send(std::string_view bytes) {
    if (!tls_ || bytes.empty()) return transmit(bytes);
    tls_->send(bytes);
    transmit(tls_->take_output());
  }

 private:
  [[noreturn]] static void refuse() { throw std::runtime_error("the collector does not accept dnstap"); }

  void connect(const TapEndpoint& collector) {
    sockaddr_un path{AF_UNIX, {}};
    collector.address.copy(path.sun_path, sizeof path.sun_path - 1);
    const NativeAddress host = collector.is_local() ? NativeAddress{} : to_native(collector.resolve());
    const auto* address = collector.is_local() ? reinterpret_cast<const sockaddr*>(&path) : &host.any;
    socket_ = FileDescriptor(::socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval patience{1, 0};
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      ::setsockopt(socket_.get(), SOL_SOCKET, option, &patience, sizeof patience);
    if (::connect(socket_.get(), address, collector.is_local() ? sizeof path : host.size()) != 0)
      throw_errno("cannot connect");
  }

  void receive() {
    std::array<char, 4096> chunk{};
    // The number of reads is limited, so that a peer that trickles bytes cannot block this thread, and with it a
    // reload.
    const ssize_t size = ++reads_ > max_reads ? 0 : ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (size <= 0) refuse();
    const std::string_view bytes(chunk.data(), static_cast<size_t>(size));
    if (tls_) return decrypt(*tls_, bytes);
    received_ += bytes;
  }

  void decrypt(TlsSession& session, std::string_view bytes) {
    const std::string failure = session.receive(bytes, received_);
    if (!failure.empty()) throw std::runtime_error(failure);
    transmit(session.take_output());
  }

  void transmit(std::string_view bytes) const {
    if (!bytes.empty() && ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes))
      throw std::runtime_error("the collector has gone, or does not keep up");
  }

  static constexpr int max_reads = 24;

  FileDescriptor socket_;
  std::optional<TlsSession> tls_;
  std::string received_;
  int reads_ = 0;
};

FrameSender::~FrameSender() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void FrameSender::start() {
  thread_ = std::thread([this] { run(); });
}

void FrameSender::run() {
  RepeatFilter logged_errors;
  do {
    try {
      Stream stream(collector_, tls_.get());
      logged_errors.clear();
      return send_until_stopped(stream);
    } catch (const std::exception& error) {
      if (logged_errors.is_new(error.what())) log_.warning("dnstap: {}: {}", collector_.address, error.what());
    }
  } while (!is_stopped_within(1s));
}

void FrameSender::send_until_stopped(Stream& stream) {
  std::string batch;
  for (bool is_last = false; !is_last;) {
    is_last = is_stopped_within(FrameQueue::interval);
    const uint64_t frames = queue_->take(batch);
    if (is_last) batch += control_frame(FrameControl::stop);
    try {
      stream.send(batch);
    } catch (const std::exception&) {
      queue_->count_dropped(frames);
      throw;
    }
  }
}

bool FrameSender::is_stopped_within(Duration wait) {
  std::unique_lock lock(mutex_);
  return wake_.wait_for(lock, wait, [this] { return is_stopping_; });
}

}  // namespace rollcall::dns
