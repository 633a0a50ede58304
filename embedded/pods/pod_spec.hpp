#pragma once

#include "embedded/api_types.hpp"

// What a simulated pod takes from its spec. These throw FieldError.
namespace rollcall::embedded {

/// A `tcpSocket` or `httpGet` probe. Its `host` is ignored: a probe goes to its pod's address and nowhere else.
struct Probe {
  uint16_t port = 0;
  /// Empty for `tcpSocket`.
  std::string path;
  bool https = false;
  std::vector<std::pair<std::string, std::string>> headers;
  Duration initial_delay{};
  Duration period{};
  Duration timeout{};
  int successes = 1;
  int failures = 3;
};

/// The probes of the containers and sidecars. Other types of probe cannot be run, and are left out.
std::vector<Probe> readiness_probes(const Field& pod_spec);

/// The longest `preStop` that is a sleep, whether the native action or the command.
Duration pre_stop_sleep(const Field& pod_spec);

}  // namespace rollcall::embedded
