#pragma once

#include "app/diagnosis/snapshot.hpp"

namespace rollcall::diagnosis {

/// A word in an object's text that could be a host name.
struct Mention {
  std::string path;
  /// In lower case.
  std::vector<std::string> labels;
  /// Part of it is filled in later, as in `db-$i.db`.
  bool is_templated = false;
};

/// In the containers' variables, commands and arguments.
std::vector<Mention> mentions_in_pod(const Field& pod_spec);
std::vector<Mention> mentions_in_config_map(const Field& config_map);
/// Those of a workload's pods, and of the ConfigMaps that they use.
std::vector<Mention> mentions_of_workload(const Snapshot& snapshot, const Ref& workload);

}  // namespace rollcall::diagnosis
