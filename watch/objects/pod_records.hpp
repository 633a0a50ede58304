#pragma once

#include "watch/objects/objects.hpp"

namespace rollcall::watch {

/// Which pods get their records straight from their Pod objects: none, those of StatefulSets and Indexed Jobs, or all
/// that have a hostname and a subdomain.
enum class PodRecords { off, on, all };

inline bool has_member_label(const Labels& labels) {
  return labels.find(label::pod_name) || labels.find(label::job_index);
}

inline bool is_covered(const Pod& pod, PodRecords coverage) {
  if (coverage == PodRecords::off || pod.subdomain.empty()) return false;
  return has_member_label(pod.labels) || (coverage == PodRecords::all && !pod.hostname.empty());
}

}  // namespace rollcall::watch
