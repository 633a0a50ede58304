#pragma once

#include <string>
#include <vector>

#include "cli/fleet/instance.hpp"

namespace rollcall::fleet {

/// A problem with a server, or a way in which it differs from the others. The kinds are in order of severity.
struct Oddity {
  enum class Kind { stale, not_ready, unsubscribed, reload_failed, upstream_down, version, configuration };

  std::string_view name() const;

  Kind kind;
  std::string detail;
};

/// An instance's reply to `rollcall status`.
struct InstanceStatus {
  /// Finds the problems that show without comparing servers. Throws watch::FieldError.
  InstanceStatus(const Instance& of, const watch::Field& server);

  const Instance* instance;
  std::string role;
  std::string version;
  std::string configuration;
  /// When it last loaded a configuration.
  std::string loaded;
  /// A node cache's subscription state, or a cluster DNS server's number of subscribers.
  std::string summary;
  std::vector<Oddity> oddities;
};

/// Marks the servers whose version differs from the majority's, or whose configuration differs from the majority's in
/// their workload. The newer value wins a tie. Then sorts the servers with problems first.
void compare_statuses(std::vector<InstanceStatus>& statuses);

}  // namespace rollcall::fleet
