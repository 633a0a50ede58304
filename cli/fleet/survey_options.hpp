#pragma once

#include <string>

#include "server/cluster/settings.hpp"

namespace rollcall::fleet {

/// `--all`, and the options that go with it.
struct SurveyOptions {
  bool is_wanted = false;
  cluster::SourceSettings source;
  /// Empty for every namespace.
  std::string ns;
  /// Empty for the labels of the chart's pods, and of CoreDNS's and node-local-dns's.
  std::string selector;
  size_t parallel = 32;
  /// How long to wait for each pod.
  std::string timeout = "15s";
};

}  // namespace rollcall::fleet
