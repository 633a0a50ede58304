#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// What a pass over a rollout has found.
struct Findings {
  /// Empty if it is only the members' own trouble, or nothing.
  std::string waiting_for;
  /// Another set of the group rolls first.
  bool is_queued = false;
  /// If it is paused, how many members are on the newest revision or on their way there.
  std::optional<int> paused_at;
};

/// Records the rollout's Progress, and announces what is news in Events.
void report(const AssistedSet& members, const Findings& findings, Plan& plan);

}  // namespace rollcall::controllers::assist
