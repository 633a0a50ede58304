#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::zones {

/// Frees what the one writer has unpublished, once no reader can still be looking at it (epoch-based reclamation).
/// Readers never wait and never free, and an idle one holds nothing back.
///
/// Every atomic operation here and in HashIndex is sequentially consistent. So a reader either shows up in the writer's
/// scan of the slots, or sees everything that was unpublished before that scan.
class Reclaimer {
 public:
  /// Protects all that its reader loads while it lives. A reader has one at a time.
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

  /// Takes over something that readers can no longer find.
  void retire(std::shared_ptr<const void> garbage);
  void collect();

 private:
  static constexpr uint64_t not_reading = UINT64_MAX;
  /// A cache line each, so that readers do not slow one another.
  struct alignas(64) Slot {
    std::atomic<uint64_t> epoch{not_reading};
  };

  mutable std::array<Slot, dns::max_workers> slots_;
  std::atomic<uint64_t> epoch_{0};
  alignas(64) std::deque<std::pair<uint64_t, std::shared_ptr<const void>>> retired_;
};

}  // namespace rollcall::zones
