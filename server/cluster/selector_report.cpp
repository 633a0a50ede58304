#include "server/cluster/selector_report.hpp"

#include <utility>

namespace rollcall::cluster {

void SelectorReport::note(const watch::Change& change) {
  std::set<watch::Key>& keys = matches_[change.ref.kind];
  if (change.is_deletion()) {
    keys.erase(change.ref.key);
  } else {
    keys.insert(change.ref.key);
  }
}

void SelectorReport::report(bool uses_pods) {
  const std::string_view problem = find_problem(uses_pods);
  if (std::exchange(problem_, problem) == problem) return;
  if (problem.empty()) {
    log_.info("the selector {} has matches now", settings_.labels.to_string());
  } else {
    log_.warning("the selector {} matches {}", settings_.labels.to_string(), problem);
  }
}

std::string_view SelectorReport::find_problem(bool uses_pods) {
  const auto misses = [&](watch::Kind kind) { return matches_[kind].empty(); };
  if (misses(watch::Kind::service)) {
    return misses(watch::Kind::pod) ? "no Service and no Pod, so every name is forwarded"
                                    : "Pods but no Service, so every name is forwarded; label the Service too";
  }
  if (settings_.watch_slices && misses(watch::Kind::endpoint_slice))
    return "no EndpointSlice, so the names of its Services are forwarded";
  if (uses_pods && misses(watch::Kind::pod))
    return "no Pod of a StatefulSet or an Indexed Job, so the names of pods follow EndpointSlices, which lag";
  return {};
}

}  // namespace rollcall::cluster
