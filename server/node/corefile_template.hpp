#pragma once

#include <map>

#include "base/os/environment.hpp"
#include "server/node/flags.hpp"

namespace rollcall::node {

/// What the kube-dns ConfigMap adds.
struct KubeDnsSettings {
  /// From the folder where it is mounted, which need not exist. Throws InputError, naming the file.
  static KubeDnsSettings read(const std::string& folder);

  std::map<std::string, std::vector<std::string>> stub_domains;
  std::vector<std::string> upstreams;
};

/// Fills in the `__PILLAR__` words and `__PROMETHEUS__ENDPOINT__`, and adds a block for each stub domain. Lines keep
/// their numbers. Throws InputError for a word that has no value.
std::string fill_in_corefile(std::string base, const Flags& flags, const KubeDnsSettings& kube_dns,
                             const Environment& environment);

}  // namespace rollcall::node
