#pragma once

#include <map>

#include "zones/publish/joined_objects.hpp"

namespace rollcall::cluster {

/// Merges the watch on StatefulSets' pods with the watch on Jobs' pods.
///
/// No pod matches both watches, but either may lag. So when a pod is relabelled, or its name is reused, both can report
/// the same name for a while. The watch that reported it first keeps the name until it lets go, and then the other
/// watch's latest report takes its place.
class PodArbiter {
 public:
  /// Returns the changes to apply to `objects` now, in order.
  std::vector<watch::Change> admit(watch::Change change, bool is_from_job_watch, const zones::JoinedObjects& objects);

 private:
  std::map<watch::Key, watch::Change> waiting_;
};

}  // namespace rollcall::cluster
