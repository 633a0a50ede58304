#pragma once

#include <map>

#include "base/log/log.hpp"
#include "server/cluster/settings.hpp"
#include "watch/source.hpp"

namespace rollcall::cluster {

/// Says in the log when a sidecar's selector misses a whole kind. Nothing else would show it, since names still
/// resolve.
class SelectorReport {
 public:
  SelectorReport(const WatchSettings& settings, Log log) : settings_(settings), log_(std::move(log)) {}

  void note(const watch::Change& change);
  /// Logs only what is new.
  void report(bool uses_pods);

 private:
  std::string_view find_problem(bool uses_pods);

  const WatchSettings& settings_;
  Log log_;
  std::map<watch::Kind, std::set<watch::Key>> matches_;
  std::string_view problem_;
};

}  // namespace rollcall::cluster
