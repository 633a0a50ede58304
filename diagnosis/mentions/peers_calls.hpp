#pragma once

#include "diagnosis/mentions/holder.hpp"

namespace rollcall::diagnosis {

/// An invocation of `rollcall peers` in a workload's pods.
struct PeersCall {
  /// Whether the pod cannot turn ready until it returns.
  enum class Blocks { no, perhaps, yes };

  /// Where it is written, which may be a ConfigMap.
  Holder holder;
  std::string path;
  Blocks blocks = Blocks::no;
  /// Empty if it is not known statically.
  std::string name = {};
  /// A flag's value is empty, as is one that is filled in later.
  std::map<std::string, std::string, std::less<>> options = {};
  /// Each unknown option that is close to a known one, and that one.
  std::vector<std::pair<std::string, std::string>> misspelt = {};
  /// The word that stands for `peers`, if that is misspelt.
  std::string misspelt_command = {};
  /// Arguments that the command refuses only if it must refuse the real ones. What is not known has a stand-in.
  std::vector<std::string> arguments = {};

  bool has(std::string_view option) const { return options.contains(option); }
  std::string value(std::string_view option) const { return has(option) ? options.find(option)->second : ""; }
};

/// Searches containers' commands, their scripts, and the ConfigMaps that the pods use.
std::vector<PeersCall> find_peers_calls(const Snapshot& snapshot, const Holder& pods);

}  // namespace rollcall::diagnosis
