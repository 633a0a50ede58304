#include "zones/publish/drafting.hpp"

#include <algorithm>
#include <unordered_set>

#include <boost/unordered/unordered_flat_map.hpp>

#include "base/text.hpp"
#include "watch/objects/api_address.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::zones {
namespace {

using watch::Service;

/// Adds a Service's endpoints to its draft.
class HostGatherer {
 public:
  HostGatherer(ServiceDraft& draft, const ServiceInputs& inputs, const RecordOptions& options)
      : draft_(draft),
        inputs_(inputs),
        options_(options),
        has_zones_(options.zonal && draft.type == Service::Type::headless) {}

  /// A member's records come from its Pod, because the EndpointSlices lag behind the Pod.
  void add_members(const std::string& service_name) {
    if (options_.pod_records == watch::PodRecords::off || !inputs_.members || inputs_.service->selector.empty()) return;
    uses_pods_ = true;
    const Zones zones = has_zones_ ? zones_of_pods() : Zones();
    inputs_.members->for_each(service_name, [&](const std::string& name, const watch::Pod& pod) {
      if (!watch::selects(*inputs_.service, pod.labels)) return;
      member_names_.insert(name);
      const watch::PodEndpoint endpoint = watch::endpoint_of(pod, *inputs_.service, service_name);
      for (const Address& address : endpoint.addresses) {
        const auto zone = has_zones_ ? zones.find({name, address}) : zones.end();
        add({address, endpoint.ready, endpoint.hostname, name, 0, endpoint.terminating,
             zone != zones.end() ? zone->second : std::string_view()},
            port_set(endpoint.ports));
      }
      if (endpoint.addresses.empty() && !endpoint.hostname.empty())
        add({{}, false, endpoint.hostname, name, 0, endpoint.terminating}, 0);
    });
  }

  void add_slices() {
    const Incarnations latest = latest_incarnations();
    for (const auto& [name, slice] : inputs_.slices) {
      const uint16_t ports = port_set(slice.ports);
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        if (uses_pods_ && endpoint.pod_scope.empty() &&
            (member_names_.contains(std::string(endpoint.pod_name)) || inputs_.members->was_deleted(endpoint)))
          continue;
        if (latest.empty() || !has_identity(endpoint) || latest.at(identity_of(endpoint)).second == endpoint.pod_uid)
          add(endpoint, ports);
      }
    }
  }

 private:
  /// For each pod name, the version of the newest slice that lists it, and the UID there.
  using Incarnations = boost::unordered_flat_map<std::string, std::pair<uint64_t, watch::UidDigest>>;

  /// Topology zones, keyed by pod name and address.
  using Zones = std::map<std::pair<std::string, Address>, std::string_view>;

  static std::string identity_of(const watch::Endpoint& endpoint) {
    return std::string(endpoint.pod_scope).append("/").append(endpoint.pod_name);
  }

  bool has_identity(const watch::Endpoint& endpoint) const {
    // Imported endpoints are exempt, because each cluster of a cluster set may have a pod of the same name.
    return !options_.imported && endpoint.pod_uid != 0 && !endpoint.hostname.empty() && !endpoint.pod_name.empty();
  }

  /// While slices are being rewritten, two of them can list the same pod name with different UIDs. The newer slice
  /// wins. Returns an empty map if no pod is listed twice.
  Incarnations latest_incarnations() const {
    Incarnations latest;
    size_t listings = 0;
    for (const auto& [name, slice] : inputs_.slices) {
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        if (!has_identity(endpoint)) continue;
        ++listings;
        auto& newest = latest[identity_of(endpoint)];
        newest = std::max(newest, {slice.version, endpoint.pod_uid});
      }
    }
    if (latest.size() == listings) latest.clear();
    return latest;
  }

  /// A Pod does not say which zone it is in, so members take theirs from the slices.
  Zones zones_of_pods() const {
    Zones zones;
    for (const auto& [name, slice] : inputs_.slices) {
      for (const watch::Endpoint& endpoint : slice.endpoints)
        zones[{std::string(endpoint.pod_name), endpoint.address}] = endpoint.locality;
    }
    return zones;
  }

  uint16_t port_set(const std::vector<watch::Port>& ports) {
    auto& sets = draft_.port_sets;
    const auto index = static_cast<size_t>(std::find(sets.begin(), sets.end(), ports) - sets.begin());
    if (index == sets.size()) sets.push_back(ports);
    return static_cast<uint16_t>(std::min<size_t>(index, UINT16_MAX));
  }

  void add(const watch::Endpoint& endpoint, uint16_t ports) {
    if (endpoint.ready) {
      ServiceDraft::Host& host = draft_.hosts.emplace_back(name(endpoint, ports));
      if (has_zones_) host.zone = to_lower(endpoint.locality);
      if (options_.imported) host.label = imported_label(host.label, endpoint);
      return;
    }
    if (draft_.type != Service::Type::headless) return;
    draft_.absentees.emplace(name(endpoint, ports).label,
                             endpoint.terminating ? Absence::terminating : Absence::not_ready);
  }

  ServiceDraft::Host name(const watch::Endpoint& endpoint, uint16_t ports) const {
    auto [label, name_class] = label_of(endpoint, options_);
    return {std::move(label), endpoint.address, name_class, ports};
  }

  ServiceDraft& draft_;
  const ServiceInputs& inputs_;
  const RecordOptions& options_;
  bool has_zones_;
  bool uses_pods_ = false;
  std::unordered_set<std::string> member_names_;
};

}  // namespace

std::unordered_set<watch::UidDigest> ServiceInputs::listed_pods() const {
  std::unordered_set<watch::UidDigest> uids;
  for (const auto& [name, slice] : slices) {
    for (const watch::Endpoint& endpoint : slice.endpoints) uids.insert(endpoint.pod_uid);
  }
  return uids;
}

bool ServiceInputs::lists_any_of(const std::set<Address>& addresses) const {
  for (const auto& [name, slice] : slices) {
    for (const watch::Endpoint& endpoint : slice.endpoints) {
      if (addresses.contains(endpoint.address)) return true;
    }
  }
  return false;
}

std::pair<std::string, NameClass> label_of(const watch::Endpoint& endpoint, const RecordOptions& options) {
  if (watch::is_dns_label(endpoint.hostname)) return {std::string(endpoint.hostname), NameClass::hostname};
  if (options.endpoint_pod_names && watch::is_dns_label(endpoint.pod_name))
    return {std::string(endpoint.pod_name), NameClass::pod_name};
  return {to_dashed(endpoint.address), NameClass::dashed};
}

std::optional<ServiceDraft> draft_service(const watch::Key& key, const ServiceInputs& inputs,
                                          const RecordOptions& options) {
  if (!inputs.service || !watch::is_dns_label(key.name) || !watch::is_dns_label(key.ns)) return std::nullopt;
  const Service& service = *inputs.service;

  ServiceDraft draft;
  for (const std::string& label : {key.name, key.ns}) draft.key += static_cast<char>(label.size()) + label;
  draft.type = service.type;
  draft.cluster_ips = service.cluster_ips;
  auto& own_ports = draft.port_sets.emplace_back();
  for (const watch::ServicePort& port : service.ports) own_ports.push_back(port.port);

  if (service.type == Service::Type::external_name) {
    // An IP address here is a common mistake. As a CNAME it would send clients to look up a name that cannot exist.
    const auto target = dns::Name::parse(service.external_name);
    if (!target || watch::parse_api_address(service.external_name)) return std::nullopt;
    draft.alias = target->view().wire();
    return draft;
  }

  HostGatherer hosts(draft, inputs, options);
  hosts.add_members(key.name);
  hosts.add_slices();
  if (options.ignore_empty_services && service.type == Service::Type::cluster_ip && draft.hosts.empty())
    return std::nullopt;
  return draft;
}

std::optional<ServiceDraft> draft_external_service(const watch::Key& key, const ServiceInputs& inputs,
                                                   const RecordOptions& options) {
  if (!inputs.service) return std::nullopt;
  const std::vector<std::string>& addresses = inputs.service->external_addresses;
  if (addresses.empty() && (!options.external_headless || inputs.service->type == Service::Type::external_name))
    return std::nullopt;
  auto draft = addresses.empty() ? draft_service(key, inputs, options) : draft_service(key, {inputs.service}, {});
  if (!draft) return std::nullopt;
  draft->cluster_ips.clear();
  if (addresses.empty()) return draft->hosts.empty() ? std::nullopt : draft;

  // A name cannot have a CNAME beside other records, so only the first host name counts, and only without addresses.
  draft->type = Service::Type::cluster_ip;
  for (const std::string& text : addresses) {
    const auto address = watch::parse_api_address(text);
    if (address && std::ranges::count(draft->cluster_ips, *address) == 0) draft->cluster_ips.push_back(*address);
  }
  if (!draft->cluster_ips.empty()) return draft;
  for (const std::string& text : addresses) {
    const auto host = dns::Name::parse(text);
    if (!host || host->view().is_root()) continue;
    draft->type = Service::Type::external_name;
    draft->alias = host->view().wire();
    return draft;
  }
  return std::nullopt;
}

}  // namespace rollcall::zones
