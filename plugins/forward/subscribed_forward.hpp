#pragma once

#include "dns/subscription/node/subscribed_cache.hpp"
#include "plugins/forward/forward.hpp"

namespace rollcall::dns {

/// On a node: takes the questions of the `forward` that leads to the cluster's DNS, and asks them over the
/// subscription. It stands before the plain cache and that `forward`, which get them while there can be no
/// subscription.
class SubscribedForward final : public Handler {
 public:
  /// `forwards` are the block's, in order, up to and including the one that this stands in for. `own_address` is the
  /// one that it listens on.
  SubscribedForward(std::vector<const Forward*> forwards, std::shared_ptr<Subscription> subscription,
                    Address own_address)
      : forwards_(std::move(forwards)), subscription_(std::move(subscription)), own_address_(own_address) {}

  /// To be called before it serves. Without a cache it asks every time.
  void set_cache(std::shared_ptr<SubscribedCache> cache) { cache_ = std::move(cache); }

  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  bool covers(NameView name) const;
  SubscribedCache::Found from_cache(const Question& question, Exchange& exchange, bool takes_stale) const;
  Outcome start_fetch(const Question& question, Exchange& exchange, bool has_stale_answer) const;
  Outcome use(const UpstreamResult& result, const Question& question, Exchange& exchange) const;

  std::vector<const Forward*> forwards_;
  std::shared_ptr<Subscription> subscription_;
  Address own_address_;
  std::shared_ptr<SubscribedCache> cache_;
};

}  // namespace rollcall::dns
