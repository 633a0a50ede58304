#pragma once

#include "server/cluster/settings.hpp"

namespace rollcall::commands {

struct CompareOptions {
  std::string old_server;
  std::string new_server;
  cluster::SourceSettings source;
  std::string zone = "cluster.local";
  /// The path of a query log whose queries are replayed, or empty.
  std::string log;
  /// The path of a Corefile from which more names to ask for are taken, `-` for standard input, or empty.
  std::string corefile;
  /// The rate limit is in queries per second.
  size_t rate = 1000;
  bool tcp = false;
  bool json = false;
};

/// `rollcall compare`: shows where two servers' answers differ. Returns the exit code.
int compare(const CompareOptions& options, const Environment& environment);

}  // namespace rollcall::commands
