#pragma once

#include "base/address.hpp"
#include "base/event_loop.hpp"
#include "base/log.hpp"
#include "base/tls.hpp"
#include "dns/pipeline/pending_lookups.hpp"
#include "dns/wire/encoder.hpp"

namespace rollcall::dns {

/// A way to one upstream server. It lives on one event loop, and never calls back from within a call to it.
class Link {
 public:
  using Done = std::function<void(UpstreamResult)>;

  virtual ~Link() = default;
  /// `query` has an unpredictable ID. The caller keeps the time, and gives up by dropping the handle.
  [[nodiscard]] virtual Handle ask(std::string query, Transport transport, Done done) = 0;
};

/// UDP and TCP, through c-ares. A truncated reply is fetched again over TCP. Idle connections close after `expire`.
std::unique_ptr<Link> make_plain_link(EventLoop& loop, const SocketAddress& server, Duration expire);

/// DNS over TLS (RFC 7858), pipelined on one connection to a server that must prove to be `server_name`.
std::unique_ptr<Link> make_tls_link(EventLoop& loop, const SocketAddress& server, Duration expire,
                                    std::shared_ptr<boost::asio::ssl::context> context, std::string server_name);

}  // namespace rollcall::dns
