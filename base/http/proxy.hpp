#pragma once

#include <optional>

#include "base/http/url.hpp"
#include "base/os/environment.hpp"

namespace rollcall {

/// An HTTP or SOCKS5 proxy that tunnels a connection to a server.
struct Proxy {
  enum class Protocol { http, socks5 };

  /// Throws InputError. The message never includes the URL, which may contain a password.
  static Proxy parse(std::string_view url);
  /// Chooses the proxy for `server` by Go's rules for HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
  static std::optional<Proxy> from_environment(const Url& server, const Environment& environment);

  /// Returns the next bytes to send to make the proxy connect to `server`, which may be none. `received` is everything
  /// that the proxy has sent so far.
  std::string reply_to(std::string_view received, const Url& server) const;
  /// Returns whether `received` is the proxy's complete response. Throws if the proxy has refused.
  bool has_connected(std::string_view received) const;

  Protocol protocol;
  std::string host;
  uint16_t port;
  /// `user:password`
  std::string credentials;

  friend bool operator==(const Proxy&, const Proxy&) = default;
};

}  // namespace rollcall
