#pragma once

#include "controllers/api_types.hpp"

namespace rollcall::controllers::assist {

/// How far a rollout has got. It is stored in an annotation of the StatefulSet's newest ControllerRevision, because
/// permission to write to the StatefulSet itself would amount to permission to create pods.
struct Progress {
  static constexpr std::string_view annotation = "rollcall.dev/progress";
  enum class State { rolling, paused, stalled, complete };

  /// Returns nothing if the annotation was written for an earlier version of the StatefulSet.
  static std::optional<Progress> read(const Field& set, const Field& revision);
  std::string to_annotation(const Field& set) const;
  std::string_view state_name() const;

  State state = State::rolling;
  int updated = 0;
  std::string waiting_for = {};
  /// When `updated` or the StatefulSet last changed.
  WallTime since = {};
  /// How many members were on the newest revision, or being replaced, when the rollout paused.
  std::optional<int> paused_at = {};
  /// Which PodDisruptionBudgets protect the pods in place of the drain guard, as a sentence, or "".
  std::string budget_note = {};
  /// Why the leader's label is missing or wrong, or "".
  std::string label_note = {};
};

}  // namespace rollcall::controllers::assist
