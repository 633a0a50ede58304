#pragma once

#include "base/time.hpp"

namespace rollcall::embedded {

/// How the embedded cluster's pods behave. No containers run.
struct Simulation {
  /// How long a pod takes to turn ready.
  Duration startup = 200ms;
  /// Gives each pod a fixed address, and runs its readiness probes against that.
  bool probes = false;

  friend bool operator==(const Simulation&, const Simulation&) = default;
};

}  // namespace rollcall::embedded
