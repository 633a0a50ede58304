#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/loop/scheduler.hpp"
#include "dns/pipeline/validity.hpp"
#include "dns/subscription/protocol/key_ring.hpp"
#include "dns/subscription/protocol/messages.hpp"

namespace rollcall::dns {

/// What all of a central server's subscribers share: the keys, the quota, and the way from writers to workers. Any
/// thread may use it.
class SubscriptionHub {
 public:
  using Sink = std::function<void(const std::shared_ptr<const Invalidation>&)>;

  struct Counts {
    size_t keyed = 0;
    size_t anonymous = 0;
    uint64_t refused = 0;
  };

  /// The largest supported cluster has 5,000 nodes, and each has two caches while it is upgraded.
  static constexpr size_t most_subscribers = 12288;

  explicit SubscriptionHub(size_t capacity = most_subscribers) : capacity_(capacity) {}

  KeyRing keys;
  std::atomic<bool> is_stopping{false};
  std::atomic<uint64_t> invalidations_sent{0};

  /// A place in the quota, held while the handle lives. Null if there is none: nobody is evicted for a newcomer.
  /// A quarter of the places are only for those that have a key.
  [[nodiscard]] Handle admit(const Address& address, bool is_keyed);
  Counts counts() const;

  /// `describe` fills in what a Status says of the cluster's objects. Workers call it.
  void set_data_source(std::function<dso::Status()> describe);
  dso::Status status(bool is_keyed) const;

  /// To be called after what `invalidation` is about has changed for every reader.
  void publish(Invalidation invalidation);
  void set_sink(Sink sink);

 private:
  void release(const Address& address, bool is_keyed);

  size_t capacity_;
  mutable std::mutex mutex_;
  size_t size_ = 0;
  Counts counts_;
  std::map<Address, size_t> anonymous_by_address_;
  Sink sink_;
  std::function<dso::Status()> describe_data_ = [] { return dso::Status(); };
};

}  // namespace rollcall::dns
