#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/loop/scheduler.hpp"
#include "base/metrics/histogram.hpp"
#include "dns/pipeline/validity.hpp"
#include "dns/subscription/protocol/messages.hpp"
#include "dns/subscription/protocol/shared_secrets.hpp"

namespace rollcall::dns {

/// The state that all of a replica's workers share for subscriptions: the shared secrets, the limit on subscribers, and
/// the route by which invalidations reach the workers. Any thread may use it.
class SubscriptionHub {
 public:
  using Sink = std::function<void(const std::shared_ptr<const Invalidation>&)>;

  struct Counts {
    size_t keyed = 0;
    size_t anonymous = 0;
    uint64_t refused = 0;
  };

  /// The largest supported cluster has 5,000 nodes, and each has two caches while it is upgraded.
  static constexpr size_t max_subscribers = 12288;

  explicit SubscriptionHub(size_t capacity = max_subscribers) : capacity_(capacity) {}

  SharedSecrets secrets;
  std::atomic<bool> is_stopping{false};
  std::atomic<uint64_t> invalidations_sent{0};
  /// For each message of invalidations, the nanoseconds from its oldest change being published to its being sent.
  Histogram<std::array<uint64_t, 10>{1'000'000, 5'000'000, 10'000'000, 25'000'000, 50'000'000, 75'000'000, 90'000'000,
                                     100'000'000, 250'000'000, 1'000'000'000}>
      invalidation_delays;

  /// Reserves a subscriber slot while the handle lives. Returns null if none is free, since no subscriber is evicted
  /// for a new one. A quarter of the slots are only for node caches that have the shared secret.
  [[nodiscard]] Handle admit(const Address& address, bool is_authenticated);
  Counts counts() const;

  /// `describe` fills in what a Status says of the cluster's objects. Workers call it.
  void set_data_source(std::function<dso::Status()> describe);
  dso::Status status(bool is_authenticated) const;

  /// Sends an invalidation to the workers. Call it only after the change has become visible to them.
  void publish(Invalidation invalidation);
  void set_sink(Sink sink);

 private:
  void release(const Address& address, bool is_authenticated);

  size_t capacity_;
  mutable std::mutex mutex_;
  size_t size_ = 0;
  Counts counts_;
  std::map<Address, size_t> anonymous_by_address_;
  Sink sink_;
  std::function<dso::Status()> describe_data_ = [] { return dso::Status(); };
};

}  // namespace rollcall::dns
