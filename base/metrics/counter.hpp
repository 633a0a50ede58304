#pragma once

#include <atomic>
#include <cstdint>

namespace rollcall {

/// A count that one thread writes and any thread reads. With one writer, adding needs no locked instruction.
class Counter {
 public:
  void add(uint64_t amount = 1) { set(get() + amount); }
  /// For a count that several threads write. All of them must use this.
  void add_from_any_thread(uint64_t amount = 1) { value_.fetch_add(amount, std::memory_order_relaxed); }
  void set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

}  // namespace rollcall
