#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

namespace rollcall {

/// A bounded, lock-free queue of bytes with one producer thread and one consumer thread.
class ByteRing {
 public:
  static constexpr size_t capacity = 1 << 20;

  /// Called by the producer. Adds all of `bytes`, which must not be empty, or returns false if they do not fit.
  bool push(std::string_view bytes) {
    const uint64_t end = end_.load(std::memory_order_relaxed);
    if (end + bytes.size() - known_start_ > capacity) {
      known_start_ = start_.load(std::memory_order_acquire);
      if (end + bytes.size() - known_start_ > capacity) return false;
    }
    const size_t first = std::min<size_t>(bytes.size(), capacity - end % capacity);
    std::memcpy(&bytes_[end % capacity], bytes.data(), first);
    if (first < bytes.size()) std::memcpy(bytes_.get(), bytes.data() + first, bytes.size() - first);
    // This store is sequentially consistent. A consumer that is about to sleep then either sees the new bytes, or is
    // seen as idle by the producer.
    end_.store(end + bytes.size());
    return true;
  }

  /// Called by the consumer. Returns the queued bytes in two parts, because they may wrap around.
  std::array<std::string_view, 2> peek() const {
    const uint64_t start = start_.load(std::memory_order_relaxed);
    const size_t size = end_.load() - start;
    const size_t first = std::min<size_t>(size, capacity - start % capacity);
    return {std::string_view(&bytes_[start % capacity], first), std::string_view(bytes_.get(), size - first)};
  }
  void pop(size_t size) { start_.fetch_add(size, std::memory_order_release); }

 private:
  alignas(64) std::atomic<uint64_t> end_{0};
  /// The producer's cached copy of `start_`, which saves it from reading the consumer's cache line on every push.
  uint64_t known_start_ = 0;
  std::unique_ptr<char[]> bytes_ = std::make_unique_for_overwrite<char[]>(capacity);
  alignas(64) std::atomic<uint64_t> start_{0};
};

}  // namespace rollcall
