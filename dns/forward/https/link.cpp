#include "dns/forward/https/link.hpp"

#include <utility>

#include "dns/forward/connection_pool.hpp"

namespace rollcall::dns {

std::unique_ptr<Link> make_https_link(EventLoop& loop, LinkOptions options, TlsTarget tls, DohOptions http) {
  tls.protocols = "\2h2\10http/1.1";
  const auto make_session = [http = std::move(http)](std::string_view protocol) {
    return protocol == "h2" ? DohSession::over_http2(http) : DohSession::over_http1(http);
  };
  // RFC 9113 section 6.5.2 recommends that a server allow at least 100 streams.
  return make_connection_pool(loop, std::move(options), std::move(tls),
                              {.make_session = make_session, .expected_stream_limit = 100});
}

}  // namespace rollcall::dns
