#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// The revisions that all of a set's members have been ready on together. Under OnDelete the set's
/// `status.currentRevision` does not tell, so each such revision is given a rising number in an annotation.
struct GoodRevisions {
  /// If this finds a new one, it plans to mark it.
  GoodRevisions(const AssistedSet& members, Plan& plan);

  /// Empty if there is none.
  std::string last;
  /// The set's template is one that has worked, so any other revision is being undone.
  bool includes_newest = false;
};

}  // namespace rollcall::controllers::assist
