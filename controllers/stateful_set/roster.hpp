#pragma once

#include <boost/icl/interval_set.hpp>

#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers {

/// What one pass over a set leaves for the next, so that a pass costs what has changed and not what there is.
///
/// A pod is *settled* once a pass has found it healthy, with its labels and claims in order. From then on it is only an
/// ordinal and a revision, until it, one of its claims or the set's spec changes. The other pods are *open*.
class Roster {
 public:
  /// Every pod starts open.
  Roster(const StatefulSet& set, const ObjectCache& cache);

  /// Whether what it knows still holds for this version of the set.
  bool fits(const StatefulSet& set) const;
  void note_change(const StatefulSet& set, const Ref& changed);
  /// Those that the set controls.
  std::vector<Key> open_pods(const ObjectCache& cache);

  void settle(const StatefulSet& set, int ordinal, std::string_view revision);
  /// Returns whether the pod was settled.
  bool reopen(const StatefulSet& set, int ordinal);

  // These are about settled pods.
  std::optional<int> lowest() const;
  /// The highest that are outside the set's range, from the top.
  std::vector<int> surplus(const StatefulSet& set, size_t most) const;
  /// The first ordinal from this one up that has none.
  int64_t skip_up(int64_t ordinal) const;
  /// The same downwards. With a `revision`, only pods of that one are skipped.
  int64_t skip_down(int64_t ordinal, std::optional<std::string_view> revision = {}) const;
  int count(std::optional<std::string_view> revision = {}) const;
  std::set<std::string_view> revisions() const;

 private:
  using Ordinals = boost::icl::interval_set<int64_t>;

  /// Null if no pod has `revision`.
  const Ordinals* settled(std::optional<std::string_view> revision) const;

  std::string uid_;
  Document set_;
  std::set<Key> open_;
  Ordinals settled_;
  std::map<std::string, Ordinals, std::less<>> by_revision_;
};

}  // namespace rollcall::controllers
