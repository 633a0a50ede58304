#pragma once

#include <string>

#include "base/time.hpp"

namespace rollcall::embedded {

/// How the embedded cluster's pods behave. No containers run.
struct Simulation {
  /// How long a pod takes to turn ready.
  Duration startup = 200ms;
  /// Gives each pod a fixed address, and runs its readiness probes against that.
  bool probes = false;
  /// The namespace of objects that specify none.
  std::string default_namespace = "default";
  /// Runs OpenKruise's StatefulSets as plain ones, which gives their names but not their rollouts.
  bool runs_kruise_sets = false;

  friend bool operator==(const Simulation&, const Simulation&) = default;
};

}  // namespace rollcall::embedded
