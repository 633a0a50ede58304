#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/loop/event_loop.hpp"
#include "base/net/acceptor.hpp"
#include "base/tls/server_stream.hpp"

namespace rollcall::monitoring {

/// Sends the reply. It may be called later, but only on the server's loop.
using Send = std::function<void(std::string reply)>;
/// Is given all that a client has sent so far. Returns false to wait for more.
using Respond = std::function<bool(std::string_view received, const Send& send)>;

/// Says whether to serve the client on this socket.
using Admit = std::function<bool(int socket)>;

/// How one connection is served. `respond` is dropped when it closes.
struct Reception {
  Respond respond;
  /// Null for plain text.
  std::unique_ptr<TlsServerStream> tls = {};
};
using Receive = std::function<Reception(const Address& peer)>;

/// Serves one small request on each connection to a listening socket, for as long as the handle lives.
/// Clients get five seconds, and a crowd of slow ones displaces only the oldest among them.
[[nodiscard]] std::shared_ptr<Listener> serve_requests(EventLoop& loop, FileDescriptor listener, Respond respond,
                                                       Admit admits = {});
[[nodiscard]] std::shared_ptr<Listener> serve_receptions(EventLoop& loop, FileDescriptor listener, Receive receive);

}  // namespace rollcall::monitoring
