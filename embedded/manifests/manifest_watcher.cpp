#include "embedded/manifests/manifest_watcher.hpp"

#include <utility>

namespace rollcall::embedded {
namespace {

constexpr Duration poll_interval = 200ms;
/// While nothing changes, a large folder is looked at less often, so that polling takes about 2% of a core at most.
constexpr size_t files_per_interval = 1000;
/// A change is loaded once the files have stayed the same for one poll, so that a half-written file is not served.
/// Files that keep changing are loaded after this many polls.
constexpr int max_unsettled_polls = 3;

}  // namespace

ManifestWatcher::ManifestWatcher(std::vector<std::string> paths, ParseOptions options, Apply apply,
                                 Scheduler& scheduler, Log log)
    : paths_(std::move(paths)),
      apply_(std::move(apply)),
      log_(std::move(log)),
      loader_(std::move(options)),
      loaded_(find_manifest_files(paths_)),
      last_seen_(loaded_) {
  const ManifestLoader::Result result = loader_.load(loaded_);
  if (!result.faults.empty()) throw InputError(result.faults.front());
  if (loaded_.empty()) log_.warning("there are no .yaml, .yml or .json files in {} yet", paths_.front());
  for (const std::string& warning : result.warnings) log_.warning("{}", warning);
  apply_(result.manifests, true);
  timer_ = scheduler.every(poll_interval, [this] {
    try {
      poll();
    } catch (const InputError& error) {
      log_fault(error.what());
    }
  });
}

std::string ManifestWatcher::waiting_for() const {
  if (find_manifest_files(paths_) != loaded_) return "the changed manifests to be loaded";
  return fault_.empty() ? "" : "the manifests to be corrected (" + fault_ + ")";
}

void ManifestWatcher::poll() {
  if (unsettled_polls_ == 0 && ++idle_intervals_ * files_per_interval < loaded_.size()) return;
  idle_intervals_ = 0;
  const FileVersions files = find_manifest_files(paths_);
  const bool settled = std::exchange(last_seen_, files) == files;
  if (files != loaded_ && !settled && ++unsettled_polls_ <= max_unsettled_polls) return;
  unsettled_polls_ = 0;
  if (files == loaded_) return;
  loaded_ = files;
  reload();
}

void ManifestWatcher::reload() {
  fault_filter_.clear();
  ManifestLoader::Result result = loader_.load(loaded_);
  for (const std::string& warning : result.warnings) log_.warning("{}", warning);
  try {
    apply_(result.manifests, result.faults.empty());
  } catch (const InputError& error) {
    result.faults.emplace_back(error.what());
  }
  for (const std::string& fault : result.faults) log_fault(fault);
  fault_ = result.faults.empty() ? "" : result.faults.front();
  if (result.faults.empty()) log_.info("manifests reloaded: {} objects", result.manifests.size());
}

void ManifestWatcher::log_fault(const std::string& fault) {
  if (fault_filter_.is_new(fault)) log_.error("{} (keeping the last good state)", fault);
}

}  // namespace rollcall::embedded
