#pragma once

#include "cli/rollout/object_access.hpp"
#include "controllers/assist/progress.hpp"

namespace rollcall::commands {

/// The state of a rollout, from assist's last report and the pods as they are now.
struct RolloutStatus {
  /// Throws TransientFailure if the API server does not answer.
  static RolloutStatus read(ObjectAccess& access, const watch::Field& set);

  std::string to_line() const;
  watch::Json to_json() const;

  /// Empty if assist has not reported on this version of the StatefulSet.
  std::optional<controllers::assist::Progress::State> state = {};
  int replicas = 0;
  int updated = 0;
  int ready = 0;
  std::string waiting_for = {};
  /// Empty if the namespace's Lease cannot be read.
  std::optional<bool> is_assist_running = {};
  /// As in Progress.
  std::string budget_note = {};
  std::string label_note = {};
  bool is_paused_by_user = false;
};

}  // namespace rollcall::commands
