#pragma once

#include "diagnosis/snapshot/snapshot.hpp"
#include "watch/objects/label_index.hpp"

namespace rollcall::diagnosis {

/// Indexes `Snapshot::others` for the functions of unsimulated.hpp. A result is the first matching position there.
class UnsimulatedIndex {
 public:
  explicit UnsimulatedIndex(const Snapshot& snapshot);

  std::optional<size_t> backend(const std::string& ns, const watch::Service& service) const;
  std::optional<size_t> creator(const Key& name) const;

 private:
  void add(const Field& object, size_t position);

  watch::LabelIndex<size_t> by_pod_labels_;
  std::map<size_t, watch::Labels> pod_labels_;
  /// The custom resources that may have an operator.
  std::map<Key, size_t> operated_;
  /// Those of them that have no pod template, so that only their name hints at the labels of their pods.
  std::map<Key, size_t> operated_without_template_;
};

}  // namespace rollcall::diagnosis
