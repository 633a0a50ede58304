#pragma once

#include <atomic>
#include <mutex>
#include <utility>

#include "base/deferred_deletion.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// What a file holds, kept current. Each worker has its own reference, and takes a lock only to renew it after a
/// change.
template <typename Content>
class WatchedFile {
 public:
  /// `load` throws InputError. At first that is passed on; later it is logged, and the last good content stays.
  WatchedFile(std::string path, std::function<Content()> load, Log log)
      : path_(std::move(path)),
        load_(std::move(load)),
        log_(std::move(log)),
        file_version_(FileVersion::of(path_)),
        latest_(std::make_shared<const Content>(load_())) {}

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

  /// Only one thread may call this.
  void refresh() {
    replaced_.sweep();
    const FileVersion version = FileVersion::of(path_);
    if (std::exchange(file_version_, version) == version) return;
    try {
      auto content = std::make_shared<const Content>(load_());
      const std::lock_guard lock(mutex_);
      replaced_.add(std::exchange(latest_, std::move(content)));
      ++generation_;
    } catch (const InputError& error) {
      log_.error("{} (keeping the last good content)", error.what());
    }
  }

 private:
  struct View {
    std::shared_ptr<const Content> content;
    uint64_t generation = 0;
  };

  std::string path_;
  std::function<Content()> load_;
  Log log_;
  FileVersion file_version_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Content> latest_;
  DeferredDeletion replaced_;
  std::atomic<uint64_t> generation_{1};
  mutable std::array<View, max_workers> views_;
};

}  // namespace rollcall::dns
