#pragma once

#include "diagnosis/mentions/mentions.hpp"

namespace rollcall::diagnosis {

/// What is wrong with the form of a name that is plainly meant for a Service or a member here, or "".
std::string typo_in(const SnapshotIndex& index, const Mention& mention, const std::string& own_ns);

}  // namespace rollcall::diagnosis
