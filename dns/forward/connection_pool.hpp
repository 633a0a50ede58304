#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "dns/forward/link.hpp"
#include "dns/forward/session.hpp"

namespace rollcall::dns {

/// What a pool's connections speak.
struct PoolProtocol {
  /// Gets the application protocol that the TLS handshake chose (ALPN), or "".
  std::function<std::unique_ptr<Session>(std::string_view)> make_session;
  /// The stream limit to assume until a connection has shown the real one.
  size_t expected_stream_limit = 1;
  /// Whether an idle session may be given a burst of queries beyond its stream limit; see Pipelining.
  bool may_pipeline = false;
};

/// Makes a link that queues queries, and gives each to the first connection that has room. It opens connections while
/// queries are waiting, and closes those that are idle or too old.
std::unique_ptr<Link> make_connection_pool(EventLoop& loop, LinkOptions options, std::optional<TlsTarget> tls,
                                           PoolProtocol protocol);

}  // namespace rollcall::dns
