#pragma once

#include "zones/answer/cluster_zone.hpp"

namespace rollcall::zones {

struct Lookup;

/// `k8s_external`: names Services by their external addresses, as `service.namespace.ZONE`.
class ExternalZone final : public dns::Handler, public dns::ZoneSource {
 public:
  /// `apex` precedes the zone in the SOA's server and mailbox names. It is in wire format, without the root label.
  ExternalZone(const dns::ZoneList& zones, const dns::ZoneList& fallthrough, uint32_t ttl, const std::string& apex);
  /// Call this before serving. The cluster zone's catalog must have an external catalog.
  void attach_to(const ClusterZone& cluster);

  dns::Outcome serve(const dns::Question& question, dns::Exchange& exchange) const override;
  std::vector<dns::Name> transferable_zones() const override;
  uint32_t serial_of(dns::NameView /*zone*/) const override {
    return internal_->external->transfer_snapshot()->serial();
  }
  std::optional<dns::ZoneCopy> copy_zone(dns::NameView zone, dns::Exchange& exchange) const override;

 private:
  /// `inside` is a view of the cluster's own catalog.
  bool look_up(Lookup& lookup, const Catalog::View& inside) const;
  bool look_up_ptr_records(Lookup& lookup) const;
  void add_server_addresses(Lookup& lookup, const Catalog::View& inside, std::vector<dns::Record>& section) const;

  AnswerOptions options_;
  std::shared_ptr<const Catalog> internal_;
};

}  // namespace rollcall::zones
