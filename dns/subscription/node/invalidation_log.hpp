#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <mutex>
#include <span>

#include "base/time.hpp"
#include "dns/pipeline/validity.hpp"

namespace rollcall::dns {

/// What a node cache has been told about changes. One thread writes it, and the workers check their cache entries
/// against it, so an invalidation touches no cache.
///
/// Each invalidation gets the next sequence number, and a cache entry keeps the number that was current when its query
/// was sent. So an invalidation also covers a reply that was still on its way.
class InvalidationLog {
 public:
  /// The replica has reported every change from before this time. Read it before the checks below.
  Instant confirmed_at() const { return confirmed_at_; }

  /// The sequence number of the last invalidation, or 0. was_invalidated() then takes all up to that one into account.
  uint64_t latest() const { return latest_; }

  /// Whether an entry is known to be wrong. Such an entry is never served again.
  bool was_invalidated(uint64_t sequence, std::span<const Tag> tags) const {
    return std::ranges::any_of(tags, [&](Tag tag) { return by_tag_[tag % by_tag_.size()] > sequence; });
  }

  /// Whether the replica still reports changes to an entry. It stops after a move to another replica, or a reload.
  bool is_tracked(uint64_t sequence) const { return sequence >= tracked_from_; }

  /// Whether an entry was tracked until shortly before the replica was last heard from. Only then may it be served
  /// stale. An older entry may have been wrong long before the outage.
  bool was_tracked_lately(uint64_t sequence, Duration ttl) const;

  // The rest is for the writer.

  uint64_t sequence() const { return sequence_; }
  void confirm(Instant time);
  void invalidate(std::span<const Tag> tags);
  /// Changes to the existing entries will not be reported from now on.
  void stop_tracking();
  /// The existing entries must not even be served stale.
  void discard_all();
  void set_isolates(bool isolates);

 private:
  /// The entries from between two calls of stop_tracking().
  struct Period {
    uint64_t end_sequence;
    Instant tracked_until;
    bool was_isolated;
  };

  void discard_oldest_period();

  uint64_t sequence_ = 0;
  bool isolates_ = false;
  std::atomic<Instant> confirmed_at_{};
  std::atomic<uint64_t> latest_{0};
  std::atomic<uint64_t> tracked_from_{0};
  /// For each hash of a tag, the sequence number of its last invalidation. A collision costs only a query.
  std::array<std::atomic<uint64_t>, 32768> by_tag_{};

  /// Guards the two below. Workers take it only when no replica can answer.
  mutable std::mutex mutex_;
  std::deque<Period> periods_;
  uint64_t discarded_before_ = 0;
};

}  // namespace rollcall::dns
