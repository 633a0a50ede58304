#pragma once

#include <array>
#include <atomic>
#include <span>

#include "base/limits/concurrency_limit.hpp"
#include "base/loop/scheduler.hpp"
#include "base/net/address.hpp"

namespace rollcall::zones {

/// Tracks the client addresses that cannot be matched to a pod yet. Any thread may use it. A race costs at most one
/// extra delay.
///
/// A new pod can send queries a second or two before the kubelet reports its address. So queries from an unknown
/// address are held during a *grace period*, to avoid a false NXDOMAIN. Another grace period starts once the address
/// has been quiet for a while, since it may then belong to a new pod. The quiet time that this takes is four times as
/// long each time, so a client that never becomes a pod, such as a machine outside the cluster, is soon answered
/// without delay.
class UnidentifiedClients {
 public:
  /// This is well within the 5 s that stub resolvers wait.
  static constexpr Duration grace_period = 3s;

  /// Records a query, and returns when the client's grace period ends or ended.
  Instant note_query(const Address& client, Instant now);
  /// Forgets the address, so that its next owner gets a grace period of its own.
  void forget(const Address& client);
  /// Reserves room for one held query, for as long as the handle lives. Returns null if too many are held.
  Handle admit(const Address& client);

 private:
  struct Slot {
    std::atomic<size_t> hash{0};
    std::atomic<Instant> grace_ends{};
    std::atomic<Instant> last_asked{};
    /// If the client sends nothing for longer than this, another grace period starts.
    std::atomic<Duration> quiet_time{};
  };
  using Bucket = std::array<Slot, 4>;

  Bucket& bucket_of(size_t hash) { return buckets_[hash % buckets_.size()]; }

  std::array<Bucket, 4096> buckets_;
  ConcurrencyLimit held_{4096};
};

}  // namespace rollcall::zones
