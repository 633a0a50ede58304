#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <typeindex>

#include "server/monitoring/exposition.hpp"

namespace rollcall::monitoring {

/// Holds the plugins' counters, by C++ type and labels. Any thread may use it.
class Registry {
 public:
  template <typename Counters>
  using Expose = void (*)(Exposition&, const Labels&, const Counters&);

  /// Returns the counters with these labels, which survive reloads. The first call constructs them from `args`, and
  /// registers `show` to expose them.
  template <typename Counters, typename... Args>
  std::shared_ptr<Counters> counters(Expose<Counters> show, const Labels& labels, const Args&... args) {
    std::shared_ptr<Counters> found = transient_counters(show, labels, args...);
    const std::lock_guard lock(mutex_);
    entries_.at({typeid(Counters), labels}).kept = found;
    return found;
  }

  /// Like counters(), for labels that come and go. The series disappear once nothing holds the counters.
  template <typename Counters, typename... Args>
  std::shared_ptr<Counters> transient_counters(Expose<Counters> show, const Labels& labels, const Args&... args) {
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[{typeid(Counters), labels}];
    if (const auto found = entry.counters.lock()) return std::static_pointer_cast<Counters>(found);
    auto made = std::make_shared<Counters>(args...);
    entry = {made, [show](Exposition& out, const Labels& shown, const void* counters) {
               show(out, shown, *static_cast<const Counters*>(counters));
             }};
    if (entries_.size() > 2 * size_after_sweep_) sweep();
    return made;
  }

  void expose(Exposition& out) const {
    std::unique_lock lock(mutex_);
    // We work on a copy, so that the upstream thread never waits for a scrape.
    const Entries entries = entries_;
    lock.unlock();
    for (const auto& [key, entry] : entries) {
      if (const auto counters = entry.counters.lock()) entry.expose(out, key.second, counters.get());
    }
  }

 private:
  struct Entry {
    std::weak_ptr<void> counters;
    std::function<void(Exposition&, const Labels&, const void*)> expose;
    std::shared_ptr<void> kept = {};
  };
  using Entries = std::map<std::pair<std::type_index, Labels>, Entry>;

  void sweep() {
    std::erase_if(entries_, [](const auto& each) { return each.second.counters.expired(); });
    size_after_sweep_ = entries_.size();
  }

  mutable std::mutex mutex_;
  Entries entries_;
  size_t size_after_sweep_ = 0;
};

}  // namespace rollcall::monitoring
