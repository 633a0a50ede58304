#pragma once

#include "cli/top/traffic.hpp"

namespace rollcall::commands {

/// Summarises a sample in tables, giving only the figures that the sample supports. This is what `rollcall top --json`
/// prints.
///
/// A row's `queries` is exact if its `margin` is 0, and is an estimate if the margin is above 0. If `margin` is null,
/// the row is too rare for an estimate, and `queries` is how often it is in the sample, which is a lower bound.
watch::Json report_traffic(const Traffic& traffic);

}  // namespace rollcall::commands
