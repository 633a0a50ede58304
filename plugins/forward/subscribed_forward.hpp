#pragma once

#include "dns/subscription/node/subscribed_cache.hpp"
#include "dns/subscription/node/subscription.hpp"
#include "plugins/forward/forward.hpp"

namespace rollcall::dns {

/// In a node cache, this takes the questions of the `forward` that leads to the cluster DNS server, and relays them
/// over the subscription. It comes before the plain cache and that `forward`, which get the questions while the
/// subscription is bypassed.
class SubscribedForward final : public Handler {
 public:
  /// `forwards` are the block's, in order, up to and including the one that this stands in for. `own_address` is the
  /// one that it listens on.
  SubscribedForward(std::vector<const Forward*> forwards, std::shared_ptr<Subscription> subscription,
                    Address own_address)
      : forwards_(std::move(forwards)), subscription_(std::move(subscription)), own_address_(own_address) {}

  /// To be called before it serves. Without a cache it relays every query.
  void set_cache(std::shared_ptr<SubscribedCache> cache) { cache_ = std::move(cache); }

  Outcome serve(const Question& question, Exchange& exchange) const override;

 private:
  bool covers(NameView name) const;
  bool is_cacheable(const Question& question, const Exchange& exchange) const {
    return cache_ && cache_->is_cacheable(question, exchange);
  }
  SubscribedCache::Found from_cache(const Question& question, Exchange& exchange, SubscribedCache::Stale stale) const;
  Outcome start_relay(const Question& question, Exchange& exchange, bool has_stale_answer) const;
  Outcome use_reply(const UpstreamResult& result, const Question& question, Exchange& exchange) const;
  Outcome use_failure(const UpstreamResult& result, const Question& question, Exchange& exchange) const;
  Outcome bypass(const Question& question, Exchange& exchange) const;
  void log_failure_in_bulk(Reply& reply) const;

  std::vector<const Forward*> forwards_;
  std::shared_ptr<Subscription> subscription_;
  Address own_address_;
  std::shared_ptr<SubscribedCache> cache_;
};

}  // namespace rollcall::dns
