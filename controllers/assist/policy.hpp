#pragma once

#include "controllers/object_cache.hpp"

namespace rollcall::controllers::assist {

constexpr std::string_view prefix = "rollcall.dev/";
constexpr std::string_view pause_after_annotation = "rollcall.dev/pause-after";
constexpr std::string_view paused_annotation = "rollcall.dev/paused";

/// Every `rollcall.dev/` annotation that is valid on a StatefulSet, including those that assist does not read.
std::vector<std::string> known_annotations();

/// What a StatefulSet's annotations ask of assist.
struct Policy {
  explicit Policy(const Field& set);

  bool names_a_leader() const { return update_last || leader_probe; }

  /// Whether the `rollcall.dev/rollout` annotation asks assist to run this StatefulSet's rollouts.
  bool rolls = false;
  bool is_paused = false;
  bool keeps_drain_guard = true;
  std::string group;
  std::optional<Selector> update_last;
  std::optional<int> pause_after;
  int max_unavailable = 1;
  std::optional<PodUrl> leader_probe;
  std::optional<PodUrl> settled_probe;
  std::optional<PodUrl> before_evict;

  struct ClaimSize {
    std::string claim_template;
    /// As written in the annotation, such as `20Gi`.
    std::string quantity;
    int64_t bytes;
  };
  std::vector<ClaimSize> claim_sizes;
  /// Invalid annotations. While there are any, assist only maintains the drain guard, because a misspelt `update-last`
  /// could otherwise evict the leader first.
  std::vector<FieldError> problems;

 private:
  void read(std::string_view name, const Field& value, const Field& spec);
  void read_claim_sizes(const Field& value, const Field& spec);
};

/// The StatefulSets in this one's rollout group, itself included, sorted by name. Empty if it does not exist.
std::vector<Key> group_of(const Ref& set, const ObjectCache& cache);

}  // namespace rollcall::controllers::assist
