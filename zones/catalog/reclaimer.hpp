#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::zones {

/// Frees what the writer has unpublished, once no reader can still be using it (epoch-based reclamation). Readers never
/// wait and never free, and an idle reader delays nothing.
///
/// Every atomic operation here and in HashIndex is sequentially consistent. So a reader either shows up in the writer's
/// scan of the slots, or sees everything that was unpublished before that scan.
class Reclaimer {
 public:
  /// While a Pin lives, nothing that its reader has loaded is freed. A reader may have only one at a time.
  class Pin {
   public:
    Pin(const Reclaimer& reclaimer, size_t reader) : slot_(reclaimer.slots_[reader].epoch) {
      slot_ = reclaimer.epoch_.load();
    }
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() { slot_.store(not_reading, std::memory_order_release); }

   private:
    std::atomic<uint64_t>& slot_;
  };

  /// Takes ownership of something that readers can no longer find.
  void retire(std::shared_ptr<const void> garbage);
  void collect();

 private:
  static constexpr uint64_t not_reading = UINT64_MAX;
  /// Each slot has its own cache line, so that readers do not slow one another.
  struct alignas(64) Slot {
    std::atomic<uint64_t> epoch{not_reading};
  };

  mutable std::array<Slot, dns::max_workers> slots_;
  std::atomic<uint64_t> epoch_{0};
  alignas(64) std::deque<std::pair<uint64_t, std::shared_ptr<const void>>> retired_;
};

}  // namespace rollcall::zones
