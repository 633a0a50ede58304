#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// Why the StatefulSet being reconciled may not evict a healthy member now.
struct Blocker {
  enum class Cause {
    /// Some member of the group is unavailable, or its role is unknown.
    member,
    /// Another StatefulSet of the group rolls first, so this one is not reported as stalled.
    queue,
    /// No member is known to be the database's leader, so evicting any of them might evict it.
    no_leader,
  };

  Cause cause;
  /// Completes the sentence "waiting for ...".
  std::string reason;
};

std::optional<Blocker> find_blocker(const Group& group);

}  // namespace rollcall::controllers::assist
