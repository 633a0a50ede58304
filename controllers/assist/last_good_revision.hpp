#pragma once

#include "controllers/assist/assisted_set.hpp"

namespace rollcall::controllers::assist {

/// A revision is *good* once all of a StatefulSet's members have been ready on it at the same time. Before
/// Kubernetes 1.37, an OnDelete StatefulSet's `status.currentRevision` does not show that, so each good revision gets
/// an increasing number in an annotation.
struct GoodRevisions {
  /// Plans to annotate a revision that has just become good.
  GoodRevisions(const AssistedSet& members, Plan& plan);

  /// The name of the latest good revision, or empty.
  std::string last;
  /// The StatefulSet's template is a good revision, so any other revision is being rolled back.
  bool includes_newest = false;
};

}  // namespace rollcall::controllers::assist
