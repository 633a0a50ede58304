#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/loop/event_loop.hpp"
#include "base/net/address.hpp"

// Name resolution with c-ares, on an event loop. Each lookup reads resolv.conf and the hosts file again, and nothing is
// cached. Dropping the handle cancels the lookup. `done` is never called from within the function that starts it.

namespace rollcall {

struct ResolvedHost {
  /// Sorted, IPv4 first. Empty if the lookup failed.
  std::vector<Address> addresses = {};
  Duration ttl = {};
  std::string failure = {};
  /// The lookup failed because a server said that there is no such address, and not for want of an answer.
  bool is_absent = false;
  /// The name that has the addresses, with its search domain and a final dot.
  std::string full_name = {};
};

enum class AddressFamily { both, v4, v6 };

/// Asks `servers` for exactly this name. If `servers` is empty, it resolves as libc would: first the hosts file, then
/// DNS with the search list.
/// With both families, the lookup succeeds if either does, and does not tell why the other has no address.
[[nodiscard]] Handle resolve_host(EventLoop& loop, const std::string& name, const std::vector<SocketAddress>& servers,
                                  std::function<void(ResolvedHost)> done, AddressFamily family = AddressFamily::both);

/// A blocking resolve_host() that uses the system's servers.
ResolvedHost resolve_host_blocking(const std::string& name);

struct QueryResult {
  /// The reply, with any response code. It is empty if no reply arrived.
  std::string message = {};
  std::string failure = {};
};

/// Asks `servers`, or the system's servers if that is empty, for exactly this name. It uses EDNS, falls back to TCP,
/// and blocks.
QueryResult query_blocking(const std::string& name, uint16_t type, const std::vector<SocketAddress>& servers);

/// Like query_blocking(), but sends a query for each name at once. A SERVFAIL or REFUSED reply counts as no reply.
std::vector<QueryResult> query_all_blocking(const std::vector<std::string>& names, uint16_t type,
                                            const std::vector<SocketAddress>& servers);

/// Returns the system's search list, which libc limits to six domains.
std::vector<std::string> search_domains();

}  // namespace rollcall
