#pragma once

#include "diagnosis/mentions/holder.hpp"

namespace rollcall::diagnosis {

/// A word in an object's text that could be a host name.
struct Mention {
  std::string path;
  /// The word's dot-separated labels, in lower case.
  std::vector<std::string> labels;
  /// True if part of the word is substituted at run time, as in `db-$i.db`.
  bool is_templated = false;
  /// Whether the word is used as a host name. It surely is in a URL or before a port, and perhaps is in a setting that
  /// lists hosts.
  enum class Host { no, perhaps, surely };
  Host is_host = Host::no;
  /// The word ends in a dot, so no search domain is added to it.
  bool is_absolute = false;
};

/// Finds the mentions in a ConfigMap's data, or in containers' environment variables, commands and arguments.
std::vector<Mention> mentions_in(const Holder& holder);
/// Finds the mentions in a workload's pods, and in the ConfigMaps that they use.
std::vector<Mention> mentions_of_workload(const Snapshot& snapshot, const Ref& workload);

}  // namespace rollcall::diagnosis
