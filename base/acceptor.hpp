#pragma once

#include "base/address.hpp"
#include "base/descriptor.hpp"
#include "base/event_loop.hpp"

namespace rollcall {

using OnConnection = std::function<void(Descriptor socket, const SocketAddress& peer)>;
/// Closes one connection, because the process has no descriptor left. Returns false if there is none to close.
using CloseOne = std::function<bool()>;

/// Accepts connections on a listening socket for as long as the handle lives, also when descriptors run out.
[[nodiscard]] Handle accept_connections(EventLoop& loop, Descriptor listener, OnConnection on_connection,
                                        CloseOne close_one);

}  // namespace rollcall
