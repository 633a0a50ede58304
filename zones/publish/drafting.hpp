#pragma once

#include <map>
#include <unordered_set>

#include "zones/catalog/service_records.hpp"
#include "zones/publish/member_pods.hpp"
#include "zones/publish/record_options.hpp"

namespace rollcall::zones {

/// The objects that determine one Service's records. They may arrive in any order.
struct ServiceInputs {
  using Slices = std::map<std::string, watch::EndpointSlice>;

  std::optional<watch::Service> service;
  Slices slices;
  /// Null while the Service has no member pods, which is the usual case.
  std::unique_ptr<MemberPods> members;

  bool empty() const { return !service && slices.empty() && !members; }
  /// listed_pods() and lists_any_of() scan every endpoint of the slices.
  std::unordered_set<watch::UidDigest> listed_pods() const;
  bool lists_any_of(const std::set<Address>& addresses) const;
};

/// The first label of an endpoint's DNS name, and where it comes from.
std::pair<std::string, NameClass> label_of(const watch::Endpoint& endpoint, const RecordOptions& options);

/// `host.cluster`, for a member of an imported Service.
inline std::string imported_label(const std::string& host, const watch::Endpoint& endpoint) {
  return std::string(host).append(".").append(endpoint.locality);
}

/// Works out a Service's records. Returns nothing if the Service has no DNS name.
std::optional<ServiceDraft> draft_service(const watch::Key& key, const ServiceInputs& inputs,
                                          const RecordOptions& options);
/// Works out the Service's records for `k8s_external`.
std::optional<ServiceDraft> draft_external_service(const watch::Key& key, const ServiceInputs& inputs,
                                                   const RecordOptions& options);

}  // namespace rollcall::zones
