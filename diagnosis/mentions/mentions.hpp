#pragma once

#include "diagnosis/mentions/holder.hpp"

namespace rollcall::diagnosis {

/// A word in an object's text that could be a host name.
struct Mention {
  std::string path;
  /// In lower case.
  std::vector<std::string> labels;
  /// Part of it is filled in later, as in `db-$i.db`.
  bool is_templated = false;
  /// Whether it stands where a host does: surely in a URL or before a port, and perhaps in a setting that lists hosts.
  enum class Host { no, perhaps, surely };
  Host is_host = Host::no;
};

/// In a ConfigMap's data, or in containers' variables, commands and arguments.
std::vector<Mention> mentions_in(const Holder& holder);
/// The mentions in a workload's pods, and in the ConfigMaps that they use.
std::vector<Mention> mentions_of_workload(const Snapshot& snapshot, const Ref& workload);

}  // namespace rollcall::diagnosis
