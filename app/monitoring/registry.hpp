#pragma once

#include <memory>

#include "app/monitoring/exposition.hpp"
#include "dns/cache/cache.hpp"
#include "dns/forward/forwarder.hpp"
#include "dns/handlers/traffic_counter.hpp"

namespace rollcall::monitoring {

/// The counters of the handlers, by their labels, under CoreDNS's names. They outlast reloads.
class Registry {
 public:
  explicit Registry(size_t workers) : workers_(workers) {}

  std::shared_ptr<std::vector<dns::TrafficCounters>> traffic(const std::string& server, const std::string& zone);
  std::shared_ptr<dns::CacheCounters> cache(const std::string& server, const std::string& zones);
  std::shared_ptr<dns::UpstreamCounters> upstream(const std::string& address);
  std::shared_ptr<dns::ForwarderCounters> forwarding() const { return forwarding_; }

  void expose(Exposition& out) const;

 private:
  template <typename T>
  using ByLabels = std::map<Labels, std::shared_ptr<T>>;

  size_t workers_;
  ByLabels<std::vector<dns::TrafficCounters>> traffic_;
  ByLabels<dns::CacheCounters> caches_;
  ByLabels<dns::UpstreamCounters> upstreams_;
  std::shared_ptr<dns::ForwarderCounters> forwarding_ = std::make_shared<dns::ForwarderCounters>();
};

/// The `process_*` set of Prometheus's own clients.
void expose_process(Exposition& out, WallTime started);

}  // namespace rollcall::monitoring
