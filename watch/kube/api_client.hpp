#pragma once

#include "base/http/client.hpp"
#include "base/loop/event_loop.hpp"
#include "watch/kube/access.hpp"

namespace rollcall::watch::kube {

/// Makes a client of the API server. Throws InputError if the certificates or the token file are unusable.
std::unique_ptr<HttpClient> make_http_client(EventLoop& loop, const Access& access);

}  // namespace rollcall::watch::kube
