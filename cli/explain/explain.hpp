#pragma once

#include "dns/wire/name.hpp"
#include "server/cluster/settings.hpp"

namespace rollcall::commands {

/// Reads the value of a `--zone` flag. Throws InputError.
dns::Name parse_zone(const std::string& text);

struct ExplainOptions {
  std::string name;
  std::string ns;
  std::string from;
  std::string zone;
  std::string corefile;
  cluster::SourceSettings source;
  std::vector<std::string> servers;
  bool live = false;
  /// With `live`, the labels of the DNS pods, or empty for the usual ones.
  std::string selector;
  bool tcp = false;
  bool json = false;
};

/// `rollcall explain`: says what a name resolves to, or why it does not. Returns the exit code.
int explain(const ExplainOptions& options, const Environment& environment);

}  // namespace rollcall::commands
