#pragma once

#include "app/cluster/settings.hpp"
#include "dns/wire/name.hpp"

// Each command returns the exit code.
namespace rollcall::commands {

/// Reads the value of a `--zone` flag. Throws InputError.
dns::Name parse_zone(const std::string& text);

struct ExplainOptions {
  std::string name;
  std::string ns;
  std::string zone;
  cluster::SourceSettings source;
  std::vector<std::string> servers;
  bool tcp = false;
  bool json = false;
};
/// `rollcall explain`: says what a name resolves to, or why it does not.
int explain(const ExplainOptions& options, const Environment& environment);

struct CheckOptions {
  std::vector<std::string> paths;
  cluster::SourceSettings source;
  std::string ns;
  bool json = false;
};
/// `rollcall check`: finds the same faults before they ship.
int check(const CheckOptions& options, const Environment& environment);

}  // namespace rollcall::commands
