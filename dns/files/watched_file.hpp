#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "base/log/log.hpp"
#include "base/loop/deferred_deletion.hpp"
#include "base/os/files.hpp"

namespace rollcall::dns {

/// The files that went into something, each with the version that it had before it was read.
class FileDependencies {
 public:
  /// Returns whether the file exists.
  bool add(const std::string& path) {
    return versions_.emplace(path, FileVersion::of(path)).first->second != FileVersion();
  }

  /// As read_byte_lines().
  std::string read(const std::string& path) {
    add(path);
    return read_byte_lines(path);
  }

  bool have_changed() const {
    for (const auto& [path, version] : versions_) {
      if (FileVersion::of(path) != version) return true;
    }
    return false;
  }

 private:
  std::map<std::string, FileVersion> versions_;
};

/// What a file and those that it includes hold, kept current. Each worker has its own reference, and takes a lock only
/// to renew it after a change.
template <typename Content>
class WatchedFile {
 public:
  using Load = std::function<Content(FileDependencies&)>;

  /// What `load` throws is at first passed on. Later it is logged, and the last good content stays.
  WatchedFile(Load load, size_t workers, Log log)
      : load_(std::move(load)),
        log_(std::move(log)),
        latest_(std::make_shared<const Content>(load_(files_))),
        views_(workers) {}

  /// Valid until that worker's next call, so what goes into a reply must be copied.
  const Content& get(size_t worker) const {
    View& view = views_[worker];
    if (view.generation != generation_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(mutex_);
      view = {latest_, generation_};
    }
    return *view.content;
  }

  /// For whoever must keep it. This takes the lock.
  std::shared_ptr<const Content> latest() const {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

  /// Only one thread may call this. A failed load is always tried again, since its cause may lie outside the files.
  /// Returns whether there is new content.
  bool refresh() {
    replaced_.sweep();
    if (!has_failed_ && !files_.have_changed()) return false;
    try {
      files_ = {};
      auto content = std::make_shared<const Content>(load_(files_));
      has_failed_ = false;
      complaints_.clear();
      const std::lock_guard lock(mutex_);
      replaced_.add(std::exchange(latest_, std::move(content)));
      ++generation_;
    } catch (const std::exception& error) {
      has_failed_ = true;
      if (complaints_.is_new(error.what())) log_.error("{} (keeping the last good content)", error.what());
    }
    return !has_failed_;
  }

 private:
  struct View {
    std::shared_ptr<const Content> content;
    uint64_t generation = 0;
  };

  Load load_;
  Log log_;
  FileDependencies files_;
  bool has_failed_ = false;
  RepeatFilter complaints_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Content> latest_;
  DeferredDeletion replaced_;
  std::atomic<uint64_t> generation_{1};
  mutable std::vector<View> views_;
};

}  // namespace rollcall::dns
