#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "base/net/address.hpp"

namespace rollcall {

/// Limits how many operations are in progress at once, for example the queries that wait for upstreams under
/// `max_concurrent`. Any thread may use it.
///
/// One flooding client could take the whole limit. So an extra 25% is reserved for clients with few operations in
/// progress. Half of that reserve is also open to any client that holds less than half of the limit.
class ConcurrencyLimit {
 public:
  struct Permit {
    std::array<uint16_t, 2> buckets = {};
    /// True if the client had few operations in progress when it got this permit.
    bool may_use_reserve = false;
  };

  explicit ConcurrencyLimit(size_t limit) : limit_(limit) {}

  std::optional<Permit> acquire(const Address& client) {
    const size_t hash = std::hash<std::string_view>()(client.bytes());
    const std::array buckets{static_cast<uint16_t>(hash % row_size),
                             static_cast<uint16_t>(row_size + hash / row_size % row_size)};
    const size_t held = std::min<size_t>(held_[buckets[0]]++, held_[buckets[1]]++);
    const Permit permit{buckets, held <= std::min<size_t>(limit_ / 32, 16)};
    const size_t reserve = permit.may_use_reserve ? (limit_ + 3) / 4 : held < limit_ / 2 ? limit_ / 8 : 0;
    if (++total_ <= limit_ + reserve) return permit;
    release(permit);
    return std::nullopt;
  }

  void release(const Permit& permit) {
    for (const uint16_t bucket : permit.buckets) --held_[bucket];
    --total_;
  }

 private:
  static constexpr size_t row_size = 2048;

  size_t limit_;
  std::atomic<size_t> total_{0};
  /// A count-min sketch with two rows. Its size is fixed, and it mistakes about one client in four million for a
  /// flooding one.
  std::array<std::atomic<uint16_t>, 2 * row_size> held_{};
};

}  // namespace rollcall
