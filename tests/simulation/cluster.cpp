#include "simulation/cluster.hpp"

#include <fmt/format.h>

namespace rollcall::simulation {
namespace {

using watch::Kind;

void add_service(std::vector<watch::Change>& changes, const watch::Key& key, const ClusterState::Service& model) {
  watch::Service service{.has_ipv4 = true, .is_shared = model.is_shared};
  service.type = model.is_headless ? watch::Service::Type::headless : watch::Service::Type::cluster_ip;
  if (!model.is_headless) service.cluster_ips = model.addresses;
  changes.push_back({{Kind::service, key}, service});
  if (!model.is_headless) return;

  watch::EndpointSlice slice{key.name};
  for (const Address& address : model.addresses) slice.endpoints.push_back({address});
  changes.push_back({{Kind::endpoint_slice, key}, slice});
}

template <typename Map>
bool has_entry(const Map& map, const typename Map::value_type& entry) {
  const auto found = map.find(entry.first);
  return found != map.end() && found->second == entry.second;
}

bool may_see(const ClusterState& state, const Address* client, const watch::Key& service) {
  if (service.ns == shared_namespace || state.services.at(service).is_shared) return true;
  const auto pod = client != nullptr ? state.pods.find(*client) : state.pods.end();
  return pod != state.pods.end() && !pod->second.is_on_host_network &&
         state.tenants.at(pod->second.key.ns) == state.tenants.at(service.ns);
}

}  // namespace

std::vector<watch::Change> changes_between(const ClusterState& before, const ClusterState& after) {
  std::vector<watch::Change> changes;
  for (const auto& entry : after.tenants) {
    if (!has_entry(before.tenants, entry))
      changes.push_back(
          {{Kind::namespace_object, {"", entry.first}}, watch::Namespace{{{tenant_label, entry.second}}}});
  }
  for (const auto& [key, service] : before.services) {
    if (!after.services.contains(key)) changes.push_back({{Kind::service, key}, watch::Gone{}});
  }
  for (const auto& entry : after.services) {
    if (!has_entry(before.services, entry)) add_service(changes, entry.first, entry.second);
  }
  for (const auto& entry : before.pods) {
    if (!has_entry(after.pods, entry)) changes.push_back({{Kind::pod, entry.second.key}, watch::Gone{}});
  }
  for (const auto& entry : after.pods) {
    if (has_entry(before.pods, entry)) continue;
    watch::Pod pod{{.uid = entry.second.key.name}};
    pod.addresses = {entry.first};
    pod.phase = watch::Pod::Phase::running;
    pod.is_on_host_network = entry.second.is_on_host_network;
    changes.push_back({{Kind::pod, entry.second.key}, pod});
  }
  return changes;
}

std::string Answer::to_string() const {
  if (kind != Kind::records) return kind == Kind::failure ? "a failure" : "NXDOMAIN";
  if (addresses.empty()) return "a name";
  return addresses.front().to_string() +
         (addresses.size() > 1 ? fmt::format(" and {} more", addresses.size() - 1) : "");
}

Address api_address() {
  return Address::parse("10.96.0.1").value();
}

Address external_address() {
  return Address::parse("192.0.2.1").value();
}

Answer expected_answer(const ClusterState* state, bool isolates, const Address* client, const Lookup& lookup) {
  using enum Answer::Kind;
  if (lookup.kind == Lookup::Kind::external) return {records, {external_address()}};
  // As with kubeadm's Corefile, reverse names fall through to the upstream, which does not know the cluster's.
  if (lookup.kind == Lookup::Kind::reverse) return {state != nullptr ? records : no_such_name};
  if (state == nullptr) return {failure};
  const auto service = state->services.find(lookup.service);
  if (service == state->services.end() || (isolates && !may_see(*state, client, lookup.service))) return {no_such_name};
  return {records, service->second.addresses};
}

}  // namespace rollcall::simulation
