#pragma once

#include <algorithm>
#include <array>

#include "base/metrics/counter.hpp"
#include "base/time.hpp"

namespace rollcall {

/// A histogram that one thread writes and any thread reads. `bounds` are the buckets' inclusive upper bounds, in
/// ascending order.
template <auto bounds>
struct Histogram {
  static constexpr auto upper_bounds = bounds;

  void record(uint64_t value) {
    counts[bucket_of(value)].add();
    sum.add(value);
  }
  void record(Duration duration) { record(nanoseconds_of(duration)); }
  /// For a histogram that several threads write. All of them must use this.
  void record_from_any_thread(Duration duration) {
    counts[bucket_of(nanoseconds_of(duration))].add_from_any_thread();
    sum.add_from_any_thread(nanoseconds_of(duration));
  }

  Counter sum;
  /// The last bucket counts the values above every bound.
  std::array<Counter, bounds.size() + 1> counts;

 private:
  static uint64_t nanoseconds_of(Duration duration) {
    return static_cast<uint64_t>(std::max(duration, Duration()).count());
  }
  static size_t bucket_of(uint64_t value) {
    size_t bucket = 0;
    while (bucket < bounds.size() && value > bounds[bucket]) ++bucket;
    return bucket;
  }
};

template <size_t count>
constexpr std::array<uint64_t, count> doubling_from(Duration first) {
  std::array<uint64_t, count> bounds{};
  for (size_t i = 0; i < count; ++i) bounds[i] = static_cast<uint64_t>(first.count()) << i;
  return bounds;
}

/// A histogram of nanoseconds with CoreDNS's buckets.
using LatencyHistogram = Histogram<doubling_from<16>(250us)>;

}  // namespace rollcall
