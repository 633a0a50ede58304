#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rollcall {

/// The base URL of an HTTP server, such as the API server.
struct Url {
  bool secure = true;
  std::string host;
  uint16_t port = 443;
  /// The path that a gateway such as Rancher puts before `/api`, without a trailing slash.
  std::string prefix;

  /// Without a scheme, `https` is assumed. Throws InputError.
  static Url parse(std::string_view text);
  /// `host:port`
  std::string authority() const;
  std::string to_string() const;

  friend bool operator==(const Url&, const Url&) = default;
};

/// Escapes text for a path segment or a query value.
std::string url_escape(std::string_view text);

}  // namespace rollcall
