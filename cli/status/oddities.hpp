#pragma once

#include <string>
#include <vector>

#include "cli/fleet/instance.hpp"

namespace rollcall::fleet {

/// What sets a server apart. The worst comes first.
struct Oddity {
  enum class Kind { stale, not_ready, unsubscribed, reload_failed, upstream_down, version, configuration };

  std::string_view name() const;

  Kind kind;
  std::string detail;
};

/// An instance's reply to `rollcall status`.
struct InstanceStatus {
  /// Finds what is odd about the server in itself. Throws watch::FieldError.
  InstanceStatus(const Instance& of, const watch::Field& server);

  const Instance* instance;
  std::string role;
  std::string version;
  /// Empty if the server does not say.
  std::string configuration;
  /// When it last took up a configuration.
  std::string loaded;
  /// Its subscription's state, or how many nodes it has.
  std::string summary;
  std::vector<Oddity> oddities;
};

/// Notes those whose version is not the fleet's usual one, or whose configuration is not their workload's, and sorts
/// the odd ones first. In a tie the newer is the usual one.
void compare_statuses(std::vector<InstanceStatus>& statuses);

}  // namespace rollcall::fleet
