#pragma once

#include "cli/status/status.hpp"

namespace rollcall::fleet {

/// `rollcall status --all`. Returns the exit code, which is 1 unless every server has answered and has no Oddity.
int show_status(const commands::StatusOptions& options, const Environment& environment);

}  // namespace rollcall::fleet
