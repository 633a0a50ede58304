#pragma once

#include <boost/icl/interval_set.hpp>

#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers {

/// What is known about a StatefulSet's pods. It is kept from one pass to the next, so that a pass looks only at the
/// pods that need attention.
///
/// A pod is *steady* once a pass has found it healthy, with its labels and PVCs in order. From then on only its ordinal
/// and revision are used, until the pod, one of its PVCs or the StatefulSet's spec changes. The other pods are
/// *unchecked*.
class Roster {
 public:
  /// At first, every pod is unchecked.
  Roster(const StatefulSet& set, const ObjectCache& cache);

  /// Whether the roster still holds for this version of the StatefulSet.
  bool is_valid_for(const StatefulSet& set) const;
  void note_change(const StatefulSet& set, const Ref& changed);
  /// The unchecked pods that the StatefulSet controls.
  std::vector<Key> unchecked_pods(const ObjectCache& cache);

  void mark_steady(const StatefulSet& set, int ordinal, std::string_view revision);
  /// Returns whether the pod was steady.
  bool mark_unchecked(const StatefulSet& set, int ordinal);

  // The following cover only the steady pods.
  std::optional<int> lowest() const;
  /// Up to `limit` ordinals that are outside the StatefulSet's range, highest first.
  std::vector<int> surplus(const StatefulSet& set, size_t limit) const;
  /// The first ordinal at or above this one that has no steady pod.
  int64_t skip_up(int64_t ordinal) const;
  /// The first ordinal at or below this one that has no steady pod, or with a `revision`, no steady pod of that
  /// revision.
  int64_t skip_down(int64_t ordinal, std::optional<std::string_view> revision = {}) const;
  int count(std::optional<std::string_view> revision = {}) const;
  std::set<std::string_view> revisions() const;

 private:
  using Ordinals = boost::icl::interval_set<int64_t>;

  /// Null if no pod has `revision`.
  const Ordinals* steady(std::optional<std::string_view> revision) const;

  std::string uid_;
  Document set_;
  std::set<Key> unchecked_;
  Ordinals steady_;
  std::map<std::string, Ordinals, std::less<>> by_revision_;
};

}  // namespace rollcall::controllers
