#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "base/log/log.hpp"
#include "base/loop/deferred_deletion.hpp"
#include "base/os/files.hpp"

namespace rollcall::dns {

/// The files that something was loaded from, each with the version that it had just before it was read.
class FileDependencies {
 public:
  /// Returns whether the file exists.
  bool add(const std::string& path) {
    return versions_.emplace(path, FileVersion::of(path)).first->second != FileVersion();
  }

  /// Records the file as a dependency, and returns it as read_byte_lines() does.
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

/// The parsed content of a file and of the files that it includes, reloaded when they change. Each worker keeps its own
/// reference to the content, and takes a lock only to renew it after a change.
template <typename Content>
class WatchedFile {
 public:
  using Load = std::function<Content(FileDependencies&)>;

  /// If the first `load` throws, so does this constructor. Later errors are logged, and the last good content is kept.
  WatchedFile(Load load, size_t workers, Log log)
      : load_(std::move(load)),
        log_(std::move(log)),
        latest_(std::make_shared<const Content>(load_(files_))),
        views_(workers) {}

  /// The result is valid only until the same worker's next call, so anything that goes into a reply must be copied.
  const Content& get(size_t worker) const {
    View& view = views_[worker];
    if (view.generation != generation_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(mutex_);
      view = {latest_, generation_};
    }
    return *view.content;
  }

  /// Returns a reference that the caller may keep. This takes the lock.
  std::shared_ptr<const Content> latest() const {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

  /// Why the last reload failed, or "". This takes the lock.
  std::string fault() const {
    const std::lock_guard lock(mutex_);
    return fault_.value_or("");
  }

  /// Reloads the content if a file has changed, and returns whether there is new content. A failed load is always
  /// retried, because its cause may lie outside the files. Only one thread may call this.
  bool refresh() {
    replaced_.sweep();
    if (!fault_ && !files_.have_changed()) return false;
    try {
      files_ = {};
      auto content = std::make_shared<const Content>(load_(files_));
      const std::lock_guard lock(mutex_);
      fault_.reset();
      replaced_.add(std::exchange(latest_, std::move(content)));
      ++generation_;
    } catch (const std::exception& error) {
      if (fault_ != error.what()) log_.error("{} (keeping the last good content)", error.what());
      const std::lock_guard lock(mutex_);
      fault_ = error.what();
    }
    return !fault_;
  }

 private:
  struct View {
    std::shared_ptr<const Content> content;
    uint64_t generation = 0;
  };

  Load load_;
  Log log_;
  FileDependencies files_;
  mutable std::mutex mutex_;
  std::optional<std::string> fault_;
  std::shared_ptr<const Content> latest_;
  DeferredDeletion replaced_;
  std::atomic<uint64_t> generation_{1};
  mutable std::vector<View> views_;
};

}  // namespace rollcall::dns
