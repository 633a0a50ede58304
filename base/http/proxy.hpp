#pragma once

#include <optional>

#include "base/http/url.hpp"
#include "base/os/environment.hpp"

namespace rollcall {

/// A proxy that makes a tunnel to the API server.
struct Proxy {
  enum class Protocol { http, socks5 };

  /// Throws InputError, which never shows the URL, since that may hold a password.
  static Proxy parse(std::string_view url);
  /// By Go's rules for HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
  static std::optional<Proxy> from_environment(const Url& server, const Environment& environment);

  /// What to send next to have it connect to `server`, given all that it has sent so far. May be empty.
  std::string reply_to(std::string_view received, const Url& server) const;
  /// Whether `received` is its whole response. Throws if that is a refusal.
  bool has_connected(std::string_view received) const;

  Protocol protocol;
  std::string host;
  uint16_t port;
  /// `user:password`
  std::string credentials;

  friend bool operator==(const Proxy&, const Proxy&) = default;
};

}  // namespace rollcall
