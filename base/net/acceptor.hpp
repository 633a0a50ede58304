#pragma once

#include "base/loop/event_loop.hpp"
#include "base/net/address.hpp"
#include "base/os/file_descriptor.hpp"

namespace rollcall {

using OnConnection = std::function<void(FileDescriptor socket, const SocketAddress& peer)>;
/// Closes one connection, because the process has no descriptor left. Returns false if there is none to close.
using CloseOne = std::function<bool()>;

/// A socket that is served for as long as this lives.
class Listener {
 public:
  virtual ~Listener() = default;
  /// Leaves new clients to the other sockets that share the port. Those that have come so far are still served.
  virtual void step_aside() = 0;
};

/// Accepts connections on a listening socket, also when descriptors run out.
[[nodiscard]] std::shared_ptr<Listener> accept_connections(EventLoop& loop, FileDescriptor listener,
                                                           OnConnection on_connection, CloseOne close_one);

}  // namespace rollcall
