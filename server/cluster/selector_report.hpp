#pragma once

#include <map>

#include "base/log/log.hpp"
#include "server/cluster/settings.hpp"
#include "watch/source.hpp"

namespace rollcall::cluster {

/// Logs a warning when a sidecar's selector matches no object of some kind. The mistake would otherwise go unnoticed,
/// because names still resolve through forwarding.
class SelectorReport {
 public:
  SelectorReport(const WatchSettings& settings, Log log) : settings_(settings), log_(std::move(log)) {}

  void note(const watch::Change& change);
  /// Logs only if the problem has changed since the last call.
  void report(bool uses_pods);

 private:
  std::string_view find_problem(bool uses_pods);

  const WatchSettings& settings_;
  Log log_;
  std::map<watch::Kind, std::set<watch::Key>> matches_;
  std::string_view problem_;
};

}  // namespace rollcall::cluster
