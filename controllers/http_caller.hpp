#pragma once

#include "base/loop/event_loop.hpp"
#include "controllers/call.hpp"

namespace rollcall::controllers {

/// The caller sends no credentials, follows no redirect, uses no proxy, and limits each call's time and size. Like the
/// kubelet, it does not verify certificates. Concurrency is limited per namespace, so that unresponsive pods in one
/// namespace do not delay another.
Caller make_http_caller(EventLoop& loop);

}  // namespace rollcall::controllers
