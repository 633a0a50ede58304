#pragma once

#include <map>
#include <unordered_set>

#include "zones/catalog/service_records.hpp"
#include "zones/publish/member_pods.hpp"
#include "zones/publish/record_options.hpp"

namespace rollcall::zones {

/// The objects that bear on one Service's names. Any of them may arrive first.
struct ServiceInputs {
  using Slices = std::map<std::string, watch::EndpointSlice>;

  std::optional<watch::Service> service;
  Slices slices;
  /// Null while there are none, as with most Services.
  std::unique_ptr<MemberPods> members;

  bool empty() const { return !service && slices.empty() && !members; }
  /// These look through the endpoints of the slices.
  std::unordered_set<watch::UidDigest> listed_pods() const;
  bool lists_any_of(const std::set<Address>& addresses) const;
};

/// The label that an endpoint answers to.
std::pair<std::string, NameClass> label_of(const watch::Endpoint& endpoint, const RecordOptions& options);

/// `host.cluster`, for a member of an imported Service.
inline std::string imported_label(const std::string& host, const watch::Endpoint& endpoint) {
  return std::string(host).append(".").append(endpoint.locality);
}

/// The records that `inputs` make, or nothing if the Service has no name.
std::optional<ServiceDraft> draft_service(const watch::Key& key, const ServiceInputs& inputs,
                                          const RecordOptions& options);
/// The same for `k8s_external`.
std::optional<ServiceDraft> draft_external_service(const watch::Key& key, const ServiceInputs& inputs,
                                                   const RecordOptions& options);

}  // namespace rollcall::zones
