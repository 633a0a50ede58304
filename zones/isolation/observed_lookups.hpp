#pragma once

#include <array>
#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace rollcall::zones {

/// Counts the lookups that `isolate LABEL observe` would hide, for each pair of an asking and an asked namespace. The
/// counts are exact, because a sample would miss the job that asks once a night. Any thread may use this class, and
/// add() neither locks nor allocates.
class ObservedLookups {
 public:
  /// Stands for both namespaces of the pairs that found no room.
  static constexpr std::string_view others = "(other)";

  struct Pair {
    std::string from;
    std::string to;
    uint64_t lookups;
    Instant last_seen;
  };

  void add(std::string_view from, std::string_view to, Instant now);
  /// Returns the `limit` pairs that were seen first, and the sum of the rest as `others`. A pair never moves between
  /// the two, so every count only rises.
  std::vector<Pair> read(size_t limit) const;

 private:
  static constexpr size_t capacity = 4096;
  static constexpr size_t max_probes = 32;

  struct Slot {
    /// A thread claims the slot by setting this. It then writes the names, and sets `arrival` to publish them.
    std::atomic<size_t> hash{0};
    /// 1 for the first pair that was seen, and so on.
    std::atomic<size_t> arrival{0};
    /// A namespace's name has at most 63 characters, so these end in a null.
    std::array<char, 64> from{};
    std::array<char, 64> to{};
    std::atomic<uint64_t> lookups{0};
    std::atomic<Instant> last_seen{};
  };

  Slot& find_or_claim(std::string_view from, std::string_view to);

  std::array<Slot, capacity> slots_;
  Slot overflow_;
  std::atomic<size_t> arrivals_{0};
};

}  // namespace rollcall::zones
