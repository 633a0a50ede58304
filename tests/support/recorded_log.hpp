#pragma once

#include "base/log/log.hpp"
#include "base/loop/simulated_scheduler.hpp"

namespace rollcall::test {

/// A Log that keeps its lines.
struct RecordedLog {
  std::string text;
  Log log{[this](Log::Level, std::string_view line) { text.append(line).append("\n"); }};
};

}  // namespace rollcall::test
