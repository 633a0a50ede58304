#pragma once

#include "server/monitoring/exposition.hpp"

namespace rollcall::monitoring {

/// Adds the standard `process_*` metrics of Prometheus's client libraries.
void expose_process(Exposition& out, WallTime started);

}  // namespace rollcall::monitoring
