#pragma once

#include "diagnosis/rules.hpp"
#include "server/cluster/settings.hpp"

namespace rollcall::commands {

struct CheckOptions {
  std::vector<std::string> paths;
  cluster::SourceSettings source;
  std::string ns;
  std::string corefile;
  std::string zone;
  std::vector<std::string> ignored;
  bool strict = false;
  bool json = false;
  diagnosis::PeersRefusal refusal_of_peers;
};

/// `rollcall check`: finds mistakes in manifests that would keep names from resolving. Returns the exit code.
int check(const CheckOptions& options, const Environment& environment);

}  // namespace rollcall::commands
