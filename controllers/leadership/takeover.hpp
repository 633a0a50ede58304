#pragma once

#include "controllers/leadership/election.hpp"
#include "controllers/leadership/rival_watch.hpp"
#include "controllers/runner.hpp"

namespace rollcall::controllers {

/// Runs the StatefulSet controller against a real cluster, for as long as this process holds the Lease and no other
/// StatefulSet controller is detected. Each time the controller starts, it lists all objects again.
class Takeover {
 public:
  enum class State {
    /// This process does not hold the Lease.
    standby,
    /// This process holds the Lease, and does not know yet whether another StatefulSet controller is running.
    waiting,
    /// Another StatefulSet controller is running.
    blocked,
    active,
    /// The controller runs as a dry run, without the Lease, because `Options::observe` is set.
    observing,
  };
  static constexpr std::array state_names{"standby", "waiting", "blocked", "active", "observing"};

  struct Options {
    /// The namespace of the Lease and of the canary, a StatefulSet by which RivalWatch detects another controller.
    std::string ns;
    /// This process's identity in the Lease, and its installation's field manager.
    std::string identity;
    std::string writer;
    bool observe = false;
  };

  Takeover(Options options, Source& source, Scheduler& scheduler, Log log, std::function<void(State)> on_state);
  void resign(Scheduler::Task done);

 private:
  void update();
  /// Returns whether the state has changed.
  bool enter(State state);
  void run(Runner::Options options);

  Options options_;
  Key canary_;
  Source& source_;
  Scheduler& scheduler_;
  Log log_;
  std::function<void(State)> on_state_;
  std::optional<State> state_;
  std::optional<Election> election_;
  std::optional<RivalWatch> rivals_;
  std::optional<Runner> runner_;
  Handle update_;
};

}  // namespace rollcall::controllers
