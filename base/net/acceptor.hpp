#pragma once

#include "base/loop/event_loop.hpp"
#include "base/net/address.hpp"
#include "base/os/file_descriptor.hpp"

namespace rollcall {

using OnConnection = std::function<void(FileDescriptor socket, const SocketAddress& peer)>;
/// Is called to close one connection when the process has run out of file descriptors. Returns false if there is none
/// to close.
using CloseOne = std::function<bool()>;

/// A listening socket, which is served until this object is destroyed.
class Listener {
 public:
  virtual ~Listener() = default;
  /// Stops taking new clients, which then go to the other sockets that share the port. Clients that have already
  /// arrived are still served.
  virtual void step_aside() = 0;
};

/// Accepts connections on a listening socket, and keeps doing so when file descriptors run out.
[[nodiscard]] std::shared_ptr<Listener> accept_connections(EventLoop& loop, FileDescriptor listener,
                                                           OnConnection on_connection, CloseOne close_one);

}  // namespace rollcall
