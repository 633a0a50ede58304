#pragma once

#include "controllers/assist/last_good_revision.hpp"

namespace rollcall::controllers::assist {

/// Which of the outdated members that are down to replace now. That takes evidence that their revision is bad, since a
/// member that is down may be recovering, or may be about to come back with the only copy of a write.
struct Healing {
  Healing(const AssistedSet& members, const GoodRevisions& good, Plan& plan);

  /// The lowest first, since under OrderedReady no other would be created again.
  std::vector<const Member*> to_replace;
  /// Why one is left for now, in the form of a Member's trouble.
  std::string waiting_for;
};

}  // namespace rollcall::controllers::assist
