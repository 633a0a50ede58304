#pragma once

#include "diagnosis/mentions/holder.hpp"

namespace rollcall::diagnosis {

/// An invocation of `rollcall peers` in a workload's pods.
struct PeersCall {
  /// Whether the pod's readiness waits for the command to return.
  enum class Blocks { no, perhaps, yes };

  /// The object that contains the command, which may be a ConfigMap.
  Holder holder;
  std::string path;
  Blocks blocks = Blocks::no;
  /// The name that the command looks up. It is empty if that is known only at run time.
  std::string name = {};
  /// The value is empty for a flag, and for an option whose value is known only at run time.
  std::map<std::string, std::string, std::less<>> options = {};
  /// Pairs of an unknown option and the known option that it resembles.
  std::vector<std::pair<std::string, std::string>> misspelt = {};
  /// The misspelt subcommand, if the word is not exactly `peers`.
  std::string misspelt_command = {};
  /// The arguments, with placeholders for values that are known only at run time. If the command rejects these, it
  /// would also reject the real ones.
  std::vector<std::string> arguments = {};

  bool has(std::string_view option) const { return options.contains(option); }
  std::string value(std::string_view option) const { return has(option) ? options.find(option)->second : ""; }
};

/// Searches containers' commands, their scripts, and the ConfigMaps that the pods use.
std::vector<PeersCall> find_peers_calls(const Snapshot& snapshot, const Holder& pods);

}  // namespace rollcall::diagnosis
