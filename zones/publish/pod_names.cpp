#include "zones/publish/pod_names.hpp"

namespace rollcall::zones {
namespace {

constexpr Duration departure_memory = 1min;

std::string pod_of(const watch::Endpoint& endpoint, const std::string& ns) {
  return watch::Key{endpoint.pod_scope.empty() ? ns : std::string(endpoint.pod_scope), std::string(endpoint.pod_name)}
      .to_string();
}

}  // namespace

void PodNames::note_change(const watch::Change& change, WallTime now) {
  constexpr size_t max_departures = 4096;
  const watch::Key& key = change.ref.key;
  if (const auto* slice = std::get_if<watch::EndpointSlice>(&change.object)) {
    for (const watch::Endpoint& endpoint : slice->endpoints) {
      if (endpoint.terminating && !endpoint.pod_name.empty())
        departures_.push_back({now, endpoint.address, pod_of(endpoint, key.ns)});
    }
  }
  const auto* pod = std::get_if<watch::Pod>(&change.object);
  const auto known = change.ref.kind == watch::Kind::pod && (pod == nullptr || !pod->holds_addresses())
                         ? objects_.pods.find(key)
                         : objects_.pods.end();
  if (known != objects_.pods.end()) {
    for (const auto& address : known->second.addresses) {
      if (address) departures_.push_back({now, *address, key.to_string()});
    }
  }
  while (departures_.size() > max_departures) departures_.pop_front();
}

std::map<Address, std::string> PodNames::find(const std::set<Address>& addresses, WallTime now) const {
  std::map<Address, std::set<std::string>> found;
  const auto note = [&](const std::optional<Address>& address, const auto& name_pod) {
    if (address && addresses.contains(*address)) found[*address].insert(name_pod());
  };
  for (const Departure& departure : departures_) {
    if (now - departure.time <= departure_memory) note(departure.address, [&] { return departure.pod; });
  }
  for (const auto& pod : objects_.pods) {
    for (const auto& address : pod.second.addresses) note(address, [&] { return pod.first.to_string(); });
  }
  for (const JoinedObjects::KeyedService& service : objects_.services) {
    for (const auto& [name, slice] : service.second.inputs.slices) {
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        if (!endpoint.pod_name.empty()) note(endpoint.address, [&] { return pod_of(endpoint, service.first.ns); });
      }
    }
  }
  std::map<Address, std::string> names;
  for (const Address& address : addresses) {
    const std::string ns = catalog_.tenants && !found.contains(address) ? catalog_.tenants->namespace_at(address) : "";
    if (!ns.empty()) names.emplace(address, ns + "/?");
  }
  for (const auto& [address, pods] : found) {
    if (pods.size() == 1) names.emplace(address, *pods.begin());
  }
  return names;
}

}  // namespace rollcall::zones
