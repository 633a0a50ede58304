#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "base/time.hpp"

namespace rollcall {

/// A fast generator (SplitMix64) for shuffling and jitter. Do not use it for anything that must be unpredictable.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  static Random seeded_by_system();

  uint64_t next() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
  }
  /// `bound` must fit in 32 bits.
  size_t below(size_t bound) { return (next() >> 32) * bound >> 32; }
  Duration between(Duration least, Duration most) {
    return least + (most - least) / 1024 * static_cast<int>(below(1025));
  }

 private:
  uint64_t state_;
};

/// Returns a cryptographically secure random number from the kernel.
uint64_t unpredictable_number();

/// A source of cryptographically secure 16-bit IDs for one thread. It fetches several from the kernel at a time.
class UnpredictableIds {
 public:
  uint16_t next();

 private:
  std::array<uint16_t, 32> unused_{};
  size_t count_ = 0;
};

}  // namespace rollcall
