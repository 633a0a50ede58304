#pragma once

#include "controllers/object_cache.hpp"

namespace rollcall::controllers {

constexpr std::string_view revision_label = "controller-revision-hash";

inline std::string_view revision_of(const Pod& pod) {
  return pod.labels.find(revision_label).value_or("");
}

/// A StatefulSet that has the API server's defaults. It refers to the object, which must outlive it.
struct StatefulSet {
  /// Throws FieldError only if it cannot tell which pods the StatefulSet should have. Other errors go in `problems`.
  StatefulSet(Ref where, const Unstructured& source);

  int64_t end() const { return int64_t{start} + replicas; }
  bool in_range(int ordinal) const { return ordinal >= start && ordinal < end(); }
  Key pod_key(int64_t ordinal) const { return {ref.key.ns, ref.key.name + "-" + std::to_string(ordinal)}; }

  Ref ref;
  const Unstructured& object;
  Field spec;
  Field status;
  Selector selector;
  int start;
  int replicas;
  bool ordered = true;
  Duration min_ready{};
  /// Whether the update strategy is RollingUpdate.
  bool rolling = false;
  /// The type of the update strategy if it is neither RollingUpdate nor OnDelete, such as the alpha `Recreate`.
  std::string_view unknown_strategy;
  /// Pods below this ordinal stay on the current revision.
  int64_t partition = 0;
  /// Pods below this ordinal are created on the current revision. It differs from `partition` only if there is no
  /// `rollingUpdate` block.
  int64_t creation_partition = 0;
  /// Unset where the StatefulSet shows that the cluster has the MaxUnavailableStatefulSet feature turned off.
  std::optional<int> max_unavailable;
  bool delete_claims_with_set = false;
  bool delete_claims_when_scaled = false;
  bool replace_stuck_pods = false;
  /// A negative limit keeps every revision.
  int64_t history_limit = -1;
  std::vector<FieldError> problems;

 private:
  void read_update_strategy();
};

}  // namespace rollcall::controllers
