#pragma once

#include "base/log/log_queue.hpp"
#include "server/daemon/options.hpp"

namespace rollcall::daemon {

/// Serves until SIGTERM or SIGINT. Throws if it cannot start, or finds a forwarding loop.
void run(const Options& options, const Environment& environment, const LogQueue& log_queue);

}  // namespace rollcall::daemon
