#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// Why the group's own set may not take down a healthy member now.
struct Blocker {
  enum class Cause {
    trouble,
    /// Another set rolls first. If anything stalls, that one does.
    queue,
    /// Nobody is the leader, so anybody might be.
    no_leader,
  };

  Cause cause;
  /// As the end of "waiting for".
  std::string reason;
};

std::optional<Blocker> find_blocker(const Group& group);

}  // namespace rollcall::controllers::assist
