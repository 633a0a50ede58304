#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/loop/event_loop.hpp"
#include "base/net/address.hpp"

// Name resolution with c-ares, on an event loop. Each lookup reads resolv.conf and the hosts file anew, and nothing is
// cached. Dropping the handle cancels it, and `done` is never called from within the call that starts it.

namespace rollcall {

struct ResolvedHost {
  /// Sorted, IPv4 first. Empty if the lookup failed.
  std::vector<Address> addresses = {};
  Duration ttl = {};
  std::string failure = {};
};

/// Asks `servers` for exactly this name. Without any, it does what libc would: the hosts file, then the search list.
[[nodiscard]] Handle resolve_host(EventLoop& loop, const std::string& name, const std::vector<SocketAddress>& servers,
                                  std::function<void(ResolvedHost)> done);

/// The same with the system's servers, for a thread that may block.
ResolvedHost resolve_host_blocking(const std::string& name);

struct QueryResult {
  /// The reply, whatever its code. Empty if there was none.
  std::string message = {};
  std::string failure = {};
};

/// Asks `servers`, or else the system's, for exactly this name, with EDNS and if need be over TCP. It blocks.
QueryResult query_blocking(const std::string& name, uint16_t type, const std::vector<SocketAddress>& servers);

/// The system's search list, of which libc gives the first six domains.
std::vector<std::string> search_domains();

}  // namespace rollcall
