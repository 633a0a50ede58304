#pragma once

#include <cstddef>

namespace rollcall::daemon {

/// Returns one worker for each core that CPU affinity and the cgroup's quota allow, but at most four. One worker can
/// answer more queries than all but the largest clusters send.
size_t default_worker_count();

/// Makes a permitted capability effective. The binary's file capabilities are not marked effective, since it could then
/// not start at all in a container that drops them (capabilities(7), "capability-dumb binaries").
void raise_capability(int capability);

/// Raises the limit on open files as far as allowed, makes CAP_NET_BIND_SERVICE effective if it is permitted, and has
/// the allocator return large blocks to the kernel at once.
void prepare_process();

}  // namespace rollcall::daemon
