#pragma once

#include <optional>
#include <string>

#include "base/os/environment.hpp"

namespace rollcall::commands {

struct PeersOptions {
  std::string name;
  std::string server;
  std::string port;
  std::string format = "names";
  std::string scheme = "http";
  std::string replica_set;
  std::optional<std::string> join;
  bool self_id = false;

  size_t minimum = 0;
  std::string bootstrapped_if;
  bool wait_self = false;
  std::string timeout = "5m";
  bool exclude_self = false;
  std::string self;

  std::optional<int> replicas;
  int start = 0;
  std::string set;

  bool watch = false;
  std::string interval = "1s";
  std::string output;
  std::string on_start;
  std::string on_change;
};

/// `rollcall peers`: lists a headless Service's members in a database's own format. Returns the exit code.
int peers(const PeersOptions& options, const Environment& environment);

}  // namespace rollcall::commands
