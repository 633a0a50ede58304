#include "dns/subscription/replica/hub.hpp"

namespace rollcall::dns {

Handle SubscriptionHub::admit(const Address& address, bool is_authenticated) {
  // Any pod can subscribe without the secret, and one pod must not be able to take every slot.
  constexpr size_t max_anonymous_per_address = 8;
  const std::lock_guard lock(mutex_);
  const auto same = anonymous_by_address_.find(address);
  const bool is_greedy = same != anonymous_by_address_.end() && same->second >= max_anonymous_per_address;
  if (is_authenticated ? size_ >= capacity_ : is_greedy || size_ >= capacity_ / 4 * 3) {
    ++counts_.refused;
    return nullptr;
  }
  ++size_;
  ++(is_authenticated ? counts_.keyed : counts_.anonymous);
  if (!is_authenticated) ++anonymous_by_address_[address];
  return {this, [this, address, is_authenticated](void*) { release(address, is_authenticated); }};
}

void SubscriptionHub::release(const Address& address, bool is_authenticated) {
  const std::lock_guard lock(mutex_);
  --size_;
  --(is_authenticated ? counts_.keyed : counts_.anonymous);
  if (!is_authenticated && --anonymous_by_address_[address] == 0) anonymous_by_address_.erase(address);
}

SubscriptionHub::Counts SubscriptionHub::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void SubscriptionHub::set_data_source(std::function<dso::Status()> describe) {
  const std::lock_guard lock(mutex_);
  describe_data_.swap(describe);
}

dso::Status SubscriptionHub::status(bool is_authenticated) const {
  const std::lock_guard lock(mutex_);
  dso::Status status = describe_data_();
  status.is_authenticated = is_authenticated;
  status.is_stopping = is_stopping;
  status.subscribers = static_cast<uint32_t>(size_);
  return status;
}

void SubscriptionHub::publish(Invalidation invalidation) {
  if (invalidation.empty()) return;
  // A subscriber that is admitted after this check reads the new records, so it needs no invalidation.
  const std::lock_guard lock(mutex_);
  if (size_ > 0 && sink_) sink_(std::make_shared<const Invalidation>(std::move(invalidation)));
}

void SubscriptionHub::set_sink(Sink sink) {
  const std::lock_guard lock(mutex_);
  sink_ = std::move(sink);
}

}  // namespace rollcall::dns
