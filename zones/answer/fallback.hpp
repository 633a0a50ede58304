#pragma once

#include <mutex>
#include <set>

#include "dns/cache/cache.hpp"
#include "zones/answer/cluster_zone.hpp"

namespace rollcall::zones {

/// Precedes the zone in a server that watches only some namespaces. It skips the zone, so that the query is forwarded
/// to the cluster DNS server, for names that are not watched, before the first sync, and while a watch is broken.
class Fallback final : public dns::Handler {
 public:
  using Namespaces = std::set<std::string, std::less<>>;

  /// `zone` must be the next handler. With `has_selector`, it knows only some of the Services in those namespaces.
  Fallback(const ClusterZone& zone, Namespaces namespaces, bool has_selector)
      : zone_(zone), namespaces_(std::move(namespaces)), has_selector_(has_selector) {}

  dns::Outcome serve(const dns::Question& question, dns::Exchange& exchange) const override;

 private:
  bool is_watched(dns::NameView name, dns::NameView zone, dns::Exchange& exchange) const;
  /// The upstream's replies since the watch broke, which are newer than the zone's records.
  std::shared_ptr<dns::Cache> outage_cache() const;

  const ClusterZone& zone_;
  Namespaces namespaces_;
  bool has_selector_;
  mutable std::mutex mutex_;
  mutable uint64_t outage_ = 0;
  mutable std::shared_ptr<dns::Cache> outage_cache_;
};

}  // namespace rollcall::zones
