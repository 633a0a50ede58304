#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "dns/forward/session.hpp"

namespace rollcall::dns {

/// How to send queries to a DNS over HTTPS server (RFC 8484).
struct DohOptions {
  static constexpr std::string_view media_type = "application/dns-message";

  /// The host of the server's URL, with the port unless that is 443.
  std::string authority;
  bool uses_get = false;

  std::string path_for(std::string_view query) const;
};

/// What the HTTP/1.1 and HTTP/2 sessions share: turning an HTTP response into a DNS reply or a failure.
class DohSession : public Session {
 public:
  static std::unique_ptr<Session> over_http1(DohOptions options);
  static std::unique_ptr<Session> over_http2(DohOptions options);

 protected:
  struct Response {
    unsigned status = 0;
    /// The Age header, which says how long an HTTP cache has held the response.
    std::string age = {};
    std::string body = {};
  };
  static constexpr std::string_view body_too_large = "the HTTP response is larger than a DNS message can be";

  void report_response(StreamId stream, Response response);
};

}  // namespace rollcall::dns
