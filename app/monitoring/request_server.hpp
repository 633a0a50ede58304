#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/event_loop.hpp"

namespace rollcall::monitoring {

/// Given all that a client has sent so far, gives the reply, or nothing to wait for more.
using Respond = std::function<std::optional<std::string>(std::string_view received)>;

/// Serves one small request on each connection to a listening socket, for as long as the handle lives.
/// Clients get five seconds, and a crowd of slow ones displaces only the oldest among them.
[[nodiscard]] Handle serve_requests(EventLoop& loop, Descriptor listener, Respond respond);

}  // namespace rollcall::monitoring
