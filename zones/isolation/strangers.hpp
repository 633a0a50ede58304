#pragma once

#include <array>
#include <atomic>
#include <span>

#include "base/limits/concurrency_limit.hpp"
#include "base/loop/scheduler.hpp"
#include "base/net/address.hpp"

namespace rollcall::zones {

/// The clients whose identity is not settled. Any thread may use it, and a race costs at most one more hold.
///
/// A kubelet reports a pod's address a second or two after the pod can use it. So a stranger's queries are held at
/// first, and again after a silence, since the address may then be a new pod's. That silence must be longer each time,
/// so one that stays a stranger, such as a machine outside the cluster, is soon answered at once.
class Strangers {
 public:
  /// Stub resolvers wait 5 s.
  static constexpr Duration grace_period = 3s;

  /// Notes a query. Returns when the client's grace period ends, or ended.
  Instant note_query(const Address& client, Instant now);
  /// So that the address's next owner has a grace period of its own.
  void forget(const Address& client);
  /// Counts as one held query while it lives. Null if too many are.
  Handle admit(const Address& client);

 private:
  struct Slot {
    std::atomic<size_t> hash{0};
    std::atomic<Instant> grace_ends{};
    std::atomic<Instant> last_asked{};
    /// A longer silence than this starts another grace period.
    std::atomic<Duration> memory{};
  };
  using Bucket = std::array<Slot, 4>;

  Bucket& bucket_of(size_t hash) { return buckets_[hash % buckets_.size()]; }

  std::array<Bucket, 4096> buckets_;
  ConcurrencyLimit held_{4096};
};

}  // namespace rollcall::zones
