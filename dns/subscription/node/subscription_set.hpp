#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "dns/subscription/node/subscription.hpp"

namespace rollcall::dns {

/// A node cache's subscriptions to cluster DNS servers. Server blocks that forward to the same servers share one
/// subscription, which survives a reload. Any thread may use this class.
class SubscriptionSet {
 public:
  struct Route {
    std::vector<SocketAddress> servers;
    /// The local address to connect from, if one is configured.
    std::optional<Address> source;
    friend auto operator<=>(const Route&, const Route&) = default;
  };

  std::shared_ptr<Subscription> find_or_start(const Route& route,
                                              const std::function<std::shared_ptr<Subscription>()>& start) {
    const std::lock_guard lock(mutex_);
    std::erase_if(subscriptions_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Subscription> subscription = subscriptions_[route].lock();
    if (!subscription) subscriptions_[route] = subscription = start();
    return subscription;
  }

  std::map<Route, std::shared_ptr<const Subscription>> in_use() const {
    const std::lock_guard lock(mutex_);
    std::map<Route, std::shared_ptr<const Subscription>> found;
    for (const auto& [route, weak] : subscriptions_) {
      if (auto subscription = weak.lock()) found.emplace(route, std::move(subscription));
    }
    return found;
  }

 private:
  mutable std::mutex mutex_;
  std::map<Route, std::weak_ptr<Subscription>> subscriptions_;
};

}  // namespace rollcall::dns
