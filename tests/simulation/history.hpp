#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace rollcall::simulation {

struct HistoryResult {
  /// See Oracle::violations().
  std::map<std::string, std::string> violations;
  std::vector<std::string> timeline;
  uint64_t queries = 0;
  uint64_t digest = 0;
};

/// Runs a fleet through minutes of random changes and overlapping faults, and then lets it recover. The seed decides
/// everything, the fleet's shape and limits too.
HistoryResult run_history(uint64_t seed);

}  // namespace rollcall::simulation
