#include "zones/publish/drafting.hpp"

#include <algorithm>

namespace rollcall::zones {
namespace {

using watch::Service;

uint16_t port_set_index(ServiceDraft& draft, const std::vector<watch::Port>& ports) {
  auto& sets = draft.port_sets;
  const auto index = static_cast<size_t>(std::find(sets.begin(), sets.end(), ports) - sets.begin());
  if (index == sets.size()) sets.push_back(ports);
  return static_cast<uint16_t>(std::min<size_t>(index, UINT16_MAX));
}

ServiceDraft::Host name_endpoint(const watch::Endpoint& endpoint, uint16_t port_set, const RecordOptions& options) {
  if (watch::is_dns_label(endpoint.hostname)) {
    return {std::string(endpoint.hostname), endpoint.address, NameClass::hostname, port_set};
  }
  if (options.endpoint_pod_names && watch::is_dns_label(endpoint.pod_name)) {
    return {std::string(endpoint.pod_name), endpoint.address, NameClass::pod_name, port_set};
  }
  return {dashed(endpoint.address), endpoint.address, NameClass::dashed, port_set};
}

void add_slices(ServiceDraft& draft, const ServiceInputs& inputs, const RecordOptions& options) {
  for (const auto& [name, slice] : inputs.slices) {
    const uint16_t port_set = port_set_index(draft, slice.ports);
    for (const watch::Endpoint& endpoint : slice.endpoints) {
      if (endpoint.ready) draft.hosts.push_back(name_endpoint(endpoint, port_set, options));
    }
  }
}

}  // namespace

std::optional<ServiceDraft> draft_service(const watch::Key& key, const ServiceInputs& inputs,
                                          const RecordOptions& options) {
  if (!inputs.service || !watch::is_dns_label(key.name) || !watch::is_dns_label(key.space)) return std::nullopt;
  const Service& service = *inputs.service;

  ServiceDraft draft;
  for (const std::string& label : {key.name, key.space}) draft.key += static_cast<char>(label.size()) + label;
  draft.type = service.type;
  draft.cluster_ips = service.cluster_ips;
  auto& own_ports = draft.port_sets.emplace_back();
  for (const watch::ServicePort& port : service.ports) own_ports.push_back(port.port);

  if (service.type == Service::Type::external_name) {
    // An IP address here is a common mistake. As a CNAME it would send clients to look up a name that cannot exist.
    const auto target = dns::Name::parse(service.external_name);
    if (!target || Address::parse(service.external_name)) return std::nullopt;
    draft.alias = target->view().wire();
    return draft;
  }

  add_slices(draft, inputs, options);
  if (options.ignore_empty_services && service.type == Service::Type::cluster_ip && draft.hosts.empty())
    return std::nullopt;
  return draft;
}

std::string dashed(const Address& address) {
  std::string label = address.to_string();
  std::replace_if(
      label.begin(), label.end(), [](char c) { return c == '.' || c == ':'; }, '-');
  if (label.ends_with('-')) label += '0';  // A host name cannot end in a dash.
  return label;
}

}  // namespace rollcall::zones
