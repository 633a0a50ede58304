#include "base/net/acceptor.hpp"

#include <fcntl.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "base/net/sockets.hpp"

namespace rollcall {
namespace {

/// This limit keeps a flood of connections from starving the loop's other work.
constexpr int accepts_per_turn = 16;
constexpr Duration accept_retry_delay = 50ms;

class Acceptor final : public Listener, public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(EventLoop& loop, FileDescriptor listener, OnConnection on_connection, CloseOne close_one)
      : loop_(loop),
        listener_(loop.context(), listener.release()),
        on_connection_(std::move(on_connection)),
        close_one_(std::move(close_one)) {}

  void await_clients() {
    if (!spare_) spare_ = FileDescriptor(::fcntl(listener_.native_handle(), F_DUPFD_CLOEXEC, 0));
    listener_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                         [weak = weak_from_this()](boost::system::error_code) {
                           if (const auto self = weak.lock()) self->take_turn();
                         });
  }

  void step_aside() override {
    // Closing the socket would reset the connections in its accept queue, so they are accepted first.
    while (accept()) {
    }
    spare_ = FileDescriptor();
    listener_.close();
  }

 private:
  void take_turn() {
    if (!listener_.is_open()) return;
    // accept4() reports a lack of file descriptors even when no client is waiting. Only on the first call do we know
    // that one is.
    if (!accept() && errno != EAGAIN && errno != ECONNABORTED && !accept_when_starved()) {
      retry_ = loop_.after(accept_retry_delay, [this] { await_clients(); });
      return;
    }
    for (int count = 1; count < accepts_per_turn && accept();) ++count;
    await_clients();
  }

  bool accept() {
    NativeAddress peer{};
    socklen_t size = sizeof peer;
    FileDescriptor socket(::accept4(listener_.native_handle(), &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) return false;
    on_connection_(std::move(socket), peer.any.sa_family == AF_UNIX ? SocketAddress() : from_native(peer));
    return true;
  }

  /// Frees more file descriptors than this client needs, so that upstreams, watches and probes can get some too.
  bool accept_when_starved() {
    for (int count = 0; count < accepts_per_turn && close_one_();) ++count;
    if (accept()) return true;
    spare_ = FileDescriptor();
    return accept();
  }

  EventLoop& loop_;
  boost::asio::posix::stream_descriptor listener_;
  OnConnection on_connection_;
  CloseOne close_one_;
  /// A reserved file descriptor. Closing it lets a client in even when other listeners have used up all the rest.
  FileDescriptor spare_;
  Handle retry_;
};

}  // namespace

std::shared_ptr<Listener> accept_connections(EventLoop& loop, FileDescriptor listener, OnConnection on_connection,
                                             CloseOne close_one) {
  auto acceptor = std::make_shared<Acceptor>(loop, std::move(listener), std::move(on_connection), std::move(close_one));
  acceptor->await_clients();
  return acceptor;
}

}  // namespace rollcall
