#pragma once

#include "base/loop/event_loop.hpp"
#include "controllers/call.hpp"

namespace rollcall::controllers {

/// It sends no credentials, follows no redirect or proxy, and limits each call's time and size. Like a kubelet it
/// verifies no certificate. Each namespace has its own limit on concurrency, so one's silent pods delay no other's.
Caller make_http_caller(EventLoop& loop);

}  // namespace rollcall::controllers
