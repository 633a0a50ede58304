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

/// Counts something that a handler does, once for a query however often that is replayed.
class EventCounter {
 public:
  using Labels = std::map<std::string_view, std::string>;

  explicit EventCounter(size_t workers) : by_worker_(workers) {}

  void count(const Exchange& exchange) {
    if (is_new(exchange)) by_worker_[exchange.worker.index].plain.add();
  }
  /// This allocates and takes the worker's own lock, so it is not for ordinary queries.
  void count(const Exchange& exchange, const Labels& labels) {
    if (!is_new(exchange)) return;
    Slot& slot = by_worker_[exchange.worker.index];
    const std::lock_guard lock(slot.mutex);
    ++slot.labelled[labels];
  }

  /// What was counted without labels is under the empty set.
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
