#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/loop/event_loop.hpp"
#include "base/net/acceptor.hpp"
#include "base/tls/server_stream.hpp"

namespace rollcall::monitoring {

/// Sends the reply. It may be called later, but only on the server's loop.
using Send = std::function<void(std::string reply)>;
/// Is called with everything that the client has sent so far. Returns false if the request is not complete yet.
using Respond = std::function<bool(std::string_view received, const Send& send)>;

/// How to serve one connection.
struct ConnectionHandler {
  /// If this is empty, the client is refused. It is dropped when the connection closes.
  Respond respond;
  /// Null for plain text.
  std::unique_ptr<TlsServerStream> tls = {};
};
using MakeHandler = std::function<ConnectionHandler(int socket, const Address& peer)>;

/// Serves one small request on each connection to a listening socket, until the result is dropped. A client that opens
/// many connections displaces only its own, so no pod can cut off the kubelet's probes.
[[nodiscard]] std::shared_ptr<Listener> serve_requests(EventLoop& loop, FileDescriptor listener,
                                                       MakeHandler make_handler);

}  // namespace rollcall::monitoring
