#pragma once

#include <memory>
#include <string>

#include "dns/subscription/node/subscribed_cache.hpp"
#include "dns/subscription/node/subscription.hpp"
#include "simulation/network.hpp"

namespace rollcall::simulation {

/// One run of a node cache, with the real handlers that the chart's Corefile gives it.
class Node {
 public:
  struct Settings {
    /// Empty for none.
    std::string secret;
    size_t cache_capacity = 9984;
    size_t max_concurrent = 4096;
    dns::Subscription::Limits limits = {};
  };

  Node(size_t index, Settings settings, Network& network, World& world);
  ~Node() { host_.process.kill(); }

  static Address address_of(size_t index);

  const Settings& settings() const { return settings_; }
  Host& host() { return host_; }
  const Host& host() const { return host_; }
  const dns::Subscription& subscription() const { return *subscription_; }

  void ask(const Lookup& lookup, const Address& client, const dns::Responder::Deliver& deliver);
  size_t waiting_queries() const { return responder_.waiting(); }
  size_t cache_entries() const;

 private:
  Settings settings_;
  Host host_;
  dns::SharedSecrets secrets_;
  std::shared_ptr<dns::Subscription> subscription_;
  std::shared_ptr<dns::SubscribedCache> cache_;
  std::shared_ptr<const dns::Router> router_;
  dns::Responder responder_;
};

}  // namespace rollcall::simulation
