#pragma once

#include "base/loop/event_loop.hpp"
#include "controllers/call.hpp"

namespace rollcall::controllers {

/// The caller sends no credentials, follows no redirect, uses no proxy, and limits each call's time and size. Like the
/// kubelet, it does not verify certificates. Each namespace has separate limits on concurrency for hooks, for each
/// kind of probe, and for pods that are known to be unresponsive, so that slow calls do not delay the others.
Caller make_http_caller(EventLoop& loop);

}  // namespace rollcall::controllers
