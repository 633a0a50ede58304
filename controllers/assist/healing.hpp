#pragma once

#include "controllers/assist/last_good_revision.hpp"

namespace rollcall::controllers::assist {

/// Decides which of the outdated members that are down to replace now. That takes evidence that their revision is bad,
/// because a member that is down may be recovering, or may be about to return with the only copy of a write.
struct Healing {
  Healing(const AssistedSet& members, const GoodRevisions& good, Plan& plan);

  /// Lowest ordinal first, because under OrderedReady a higher one would not be recreated.
  std::vector<const Member*> to_replace;
  /// Why a member is not replaced yet, worded to follow "waiting for".
  std::string waiting_for;
};

}  // namespace rollcall::controllers::assist
