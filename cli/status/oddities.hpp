#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/fleet/instance.hpp"

namespace rollcall::fleet {

/// A problem with a server, or a way in which it differs from the others. The kinds are in order of severity.
struct Oddity {
  enum class Kind {
    isolation_ended,
    isolation_differs,
    stale,
    not_ready,
    unsubscribed,
    bypassed,
    leftover_rules,
    reload_failed,
    upstream_down,
    version,
    configuration
  };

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
  /// `off`, `observing`, `partial` or `on`. It is empty for a server that has no say, or does not tell.
  std::string isolation;
  /// A digest of the options of `isolate`. A node cache does not know it.
  std::string isolation_rules;
  bool has_isolate_option = false;
  /// The fingerprints of its shared secrets.
  std::string secrets;
  /// A pod has asked it lately, or it serves node caches.
  bool takes_pod_queries = false;
  /// For how long a node cache has had no query from a pod, if it has had none lately.
  std::optional<Duration> quiet_for;
  std::vector<Oddity> oddities;
};

/// Formats the fingerprints in a server's status. One that is in its grace period is in brackets.
std::string format_secrets(const watch::Field& server);

/// Marks the servers that isolate less than others do, and those whose version differs from the majority's, or whose
/// configuration differs from the majority's in their workload. The newer value wins a tie. Then sorts the servers with
/// problems first.
void compare_statuses(std::vector<InstanceStatus>& statuses);

}  // namespace rollcall::fleet
