#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// What one pass has found out about a rollout.
struct Findings {
  /// Empty unless the rollout waits for something other than unavailable members.
  std::string waiting_for;
  /// Another StatefulSet of the group rolls first.
  bool is_queued = false;
  /// If the rollout is paused, how many members are on the newest revision or being replaced.
  std::optional<int> paused_at;
};

/// Plans to record the rollout's Progress, and to emit an Event if its state has changed.
void report(const AssistedSet& members, const Findings& findings, Plan& plan);

}  // namespace rollcall::controllers::assist
