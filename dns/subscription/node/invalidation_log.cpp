#include "dns/subscription/node/invalidation_log.hpp"

#include <utility>

namespace rollcall::dns {
namespace {

/// How long an untracked entry stays fit for an outage. Without this, two replicas that die in turn would empty the
/// cache. Under `isolate` the entry's TTL is used instead, since a Service may have stopped being shared.
constexpr Duration untracked_lifetime = 5min;
constexpr size_t max_periods = 64;

}  // namespace

bool InvalidationLog::was_tracked_lately(uint64_t sequence, Duration ttl) const {
  if (is_tracked(sequence)) return true;
  const std::lock_guard lock(mutex_);
  const auto period = std::ranges::upper_bound(periods_, sequence, {}, &Period::end_sequence);
  if (sequence < discarded_before_ || period == periods_.end()) return false;
  return !period->was_isolated || confirmed_at() - period->tracked_until <= ttl;
}

void InvalidationLog::confirm(Instant time) {
  confirmed_at_ = time;
  const std::lock_guard lock(mutex_);
  while (!periods_.empty() && time - periods_.front().tracked_until > untracked_lifetime) discard_oldest_period();
}

void InvalidationLog::invalidate(std::span<const Tag> tags) {
  ++sequence_;
  for (const Tag tag : tags) by_tag_[tag % by_tag_.size()] = sequence_;
  latest_ = sequence_;
}

void InvalidationLog::stop_tracking() {
  const std::lock_guard lock(mutex_);
  periods_.push_back({++sequence_, confirmed_at_, isolates_});
  tracked_from_ = sequence_;
  if (periods_.size() > max_periods) discard_oldest_period();
}

void InvalidationLog::discard_all() {
  stop_tracking();
  const std::lock_guard lock(mutex_);
  while (!periods_.empty()) discard_oldest_period();
}

void InvalidationLog::set_isolates(bool isolates) {
  // Older entries may show names that are now hidden, and nothing marks them as a tenant's own.
  if (!std::exchange(isolates_, isolates) && isolates) discard_all();
}

void InvalidationLog::discard_oldest_period() {
  discarded_before_ = periods_.front().end_sequence;
  periods_.pop_front();
}

}  // namespace rollcall::dns
