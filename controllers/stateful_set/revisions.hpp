#pragma once

#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers {

/// A StatefulSet's ControllerRevisions. Their names and data match the built-in controller's byte for byte, and an
/// existing revision is always preferred to a new one, so that either controller can take over from the other without
/// restarting a pod.
class Revisions {
 public:
  /// Plans to create or renumber a revision, if the StatefulSet's template calls for that.
  Revisions(const StatefulSet& set, const std::vector<Key>& owned, const ObjectCache& cache, Plan& plan);

  const std::string& current() const { return current_; }
  const std::string& update() const { return update_; }
  int collision_count() const { return collision_count_; }
  /// `revision` must be current() or update().
  Json template_of(const std::string& revision) const;

  /// Whether `revision` is the StatefulSet's first, and no pod has been seen ready on it.
  bool has_never_worked(std::string_view revision) const;
  void note_working(std::string_view revision, Plan& plan) const;
  /// Plans to delete the oldest revisions beyond the history limit, except those `in_use`.
  void prune(std::set<std::string_view> in_use, Plan& plan) const;

 private:
  struct Entry {
    Key key;
    const Unstructured* object;
    int64_t number;

    /// JSON null if the revision has no data.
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
