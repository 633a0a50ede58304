#pragma once

#include "cli/explain/explain.hpp"

namespace rollcall::commands {

/// `rollcall explain --live`: has the running servers that a pod uses answer as they would for that pod. Like
/// `status --all`, it only lists pods and runs commands in the DNS pods. Returns the exit code.
int explain_live(const ExplainOptions& options, const Environment& environment);

}  // namespace rollcall::commands
