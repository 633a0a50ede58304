#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/log/log.hpp"
#include "base/os/environment.hpp"

namespace rollcall::commands {

/// The format that the flag names, or else ROLLCALL_LOG_FORMAT. Throws InputError.
Log::Format choose_log_format(const std::optional<std::string>& flag, const Environment& environment);

/// Runs a server, and returns the exit code. With JSON logs, what it throws becomes one record on standard error.
int run_with_log_format(Log::Format format, const std::function<int()>& server);

}  // namespace rollcall::commands
