#pragma once

#include "base/log/log.hpp"
#include "base/loop/scheduler.hpp"
#include "embedded/manifests/manifest_loader.hpp"

namespace rollcall::embedded {

/// Follows manifests on disk.
///
/// It polls, which unlike inotify treats renames, swapped links, network file systems and container mounts all alike.
class ManifestWatcher {
 public:
  /// Takes all the objects that the files ask for. While a file is bad the set is not `complete`: what is missing from
  /// it may have been moved into that file. May throw InputError to refuse the set.
  using Apply = std::function<void(const ManifestSet& manifests, bool complete)>;

  /// Applies the files once, and throws InputError if any is bad. Later faults are logged.
  ManifestWatcher(std::vector<std::string> paths, ParseOptions options, Apply apply, Scheduler& scheduler, Log log);

 private:
  void poll();
  void reload();
  void complain(const std::string& fault);

  std::vector<std::string> paths_;
  Apply apply_;

  Log log_;
  ManifestLoader loader_;
  FileVersions loaded_;
  FileVersions last_seen_;
  int unsettled_polls_ = 0;
  size_t idle_intervals_ = 0;
  RepeatFilter complaints_;
  Handle timer_;
};

}  // namespace rollcall::embedded
