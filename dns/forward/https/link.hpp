#pragma once

#include <memory>

#include "dns/forward/https/session.hpp"
#include "dns/forward/link.hpp"

namespace rollcall::dns {

/// Makes a pool of connections for DNS over HTTPS. They use HTTP/2, or HTTP/1.1 if the server does not offer that.
std::unique_ptr<Link> make_https_link(EventLoop& loop, LinkOptions options, TlsTarget tls, DohOptions http);

}  // namespace rollcall::dns
