#pragma once

#include "base/event_loop.hpp"
#include "watch/kube/access.hpp"
#include "watch/kube/http.hpp"

namespace rollcall::watch::kube {

/// HTTP/1.1 over verified TLS, with a pool of kept-alive connections.
/// Throws InputError if the certificates or the token file are unusable from the start.
std::unique_ptr<HttpClient> make_http_client(EventLoop& loop, const Access& access);

}  // namespace rollcall::watch::kube
