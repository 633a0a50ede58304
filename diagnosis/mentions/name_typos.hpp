#pragma once

#include "diagnosis/mentions/mentions.hpp"

namespace rollcall::diagnosis {

/// Describes the mistake in a name that is clearly meant for a Service or pod in the snapshot. Returns "" if there is
/// none.
std::string typo_in(const SnapshotIndex& index, const Mention& mention, const std::string& own_ns);

}  // namespace rollcall::diagnosis
