#pragma once

#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers {

/// A set's ControllerRevisions. Names and data match the stock controller's byte for byte, and an existing revision is
/// always preferred to a new one, so that control can pass either way without a pod restarting.
class Revisions {
 public:
  /// Plans to create or renumber a revision, if the set's template calls for that.
  Revisions(const StatefulSet& set, const std::vector<Key>& owned, const ObjectCache& cache, Plan& plan);

  const std::string& current() const { return current_; }
  const std::string& update() const { return update_; }
  int collision_count() const { return collision_count_; }
  /// Of current() or update().
  Json template_of(const std::string& revision) const;

  /// Whether `revision` is the set's first, and no pod has been seen ready on it.
  bool has_never_worked(std::string_view revision) const;
  void note_working(std::string_view revision, Plan& plan) const;
  /// Deletes the oldest beyond the set's history limit, except those `in_use`.
  void prune(std::set<std::string_view> in_use, Plan& plan) const;

 private:
  struct Entry {
    Key key;
    const Unstructured* object;
    int64_t number;

    /// Null if the revision has none.
    const Json& data() const;
  };

  const Entry* find(std::string_view name) const;
  const Entry* find_for_template(const Json& data) const;
  void reuse(const Entry& entry, const Json& data, Plan& plan);
  void create(const Json& data, const ObjectCache& cache, Plan& plan);

  const StatefulSet& set_;
  /// Oldest first.
  std::vector<Entry> entries_;
  std::string current_;
  std::string update_;
  int collision_count_;
};

}  // namespace rollcall::controllers
