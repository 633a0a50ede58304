#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/metrics/counter.hpp"
#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// Counts an event in a handler. A query is counted once, however often it is replayed.
class EventCounter {
 public:
  using Labels = std::map<std::string_view, std::string>;

  explicit EventCounter(size_t workers) : by_worker_(workers) {}

  void count(const Exchange& exchange) {
    if (is_new(exchange)) by_worker_[exchange.worker.index].plain.add();
  }
  /// This overload allocates and takes a per-worker lock, so do not use it for ordinary queries.
  void count(const Exchange& exchange, const Labels& labels) {
    if (!is_new(exchange)) return;
    Slot& slot = by_worker_[exchange.worker.index];
    const std::lock_guard lock(slot.mutex);
    ++slot.labelled[labels];
  }

  /// Events that were counted without labels appear under the empty set of labels.
  std::map<Labels, uint64_t> totals() const {
    std::map<Labels, uint64_t> result;
    for (const Slot& slot : by_worker_) {
      result[{}] += slot.plain.get();
      const std::lock_guard lock(slot.mutex);
      for (const auto& [labels, number] : slot.labelled) result[labels] += number;
    }
    return result;
  }

 private:
  struct alignas(64) Slot {
    Counter plain;
    mutable std::mutex mutex;
    std::map<Labels, uint64_t> labelled;
  };

  static bool is_new(const Exchange& exchange) {
    return !exchange.request.lookups.is_retracing() && !exchange.request.is_refresh;
  }

  std::vector<Slot> by_worker_;
};

}  // namespace rollcall::dns
