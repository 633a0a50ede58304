#pragma once

#include "base/log/log.hpp"
#include "base/loop/scheduler.hpp"
#include "embedded/manifests/manifest_loader.hpp"

namespace rollcall::embedded {

/// Watches manifests on disk.
///
/// It polls, which unlike inotify treats renames, swapped links, network file systems and container mounts all alike.
class ManifestWatcher {
 public:
  /// Called with all the objects in the files. While a file is invalid, `complete` is false, because a missing object
  /// may have been moved into that file. It may throw InputError to reject the change.
  using Apply = std::function<void(const ManifestSet& manifests, bool complete)>;

  /// Applies the files once, and throws InputError if any is bad. Later faults are logged.
  ManifestWatcher(std::vector<std::string> paths, ParseOptions options, Apply apply, Scheduler& scheduler, Log log);

  /// Says what the files on disk are waiting for before they take effect, or returns "" if they have.
  std::string waiting_for() const;

 private:
  void poll();
  void reload();
  void log_fault(const std::string& fault);

  std::vector<std::string> paths_;
  Apply apply_;

  Log log_;
  ManifestLoader loader_;
  FileVersions loaded_;
  FileVersions last_seen_;
  int unsettled_polls_ = 0;
  size_t idle_intervals_ = 0;
  /// Why the last reload did not take full effect, or "".
  std::string fault_;
  RepeatFilter fault_filter_;
  Handle timer_;
};

}  // namespace rollcall::embedded
