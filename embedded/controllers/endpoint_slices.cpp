#include "controllers/ownership.hpp"
#include "embedded/controllers/controllers.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/go_json.hpp"

// The embedded cluster's EndpointSlice controller. As with the built-in one, an endpoint stays in its slice, and new
// endpoints fill the slices that have room.
namespace rollcall::embedded {
namespace {

constexpr size_t endpoints_per_slice = 100;

/// Endpoints, keyed by the name of their pod.
using Endpoints = std::multimap<std::string_view, Json>;

/// The endpoints that have one address type and one set of ports.
struct Group {
  /// The `addressType` and `ports` fields, which every slice of the group has in common.
  Json shape;
  Endpoints endpoints = {};
};

/// The result is keyed by the name of each group's first slice.
std::map<std::string, Group> wanted_groups(const Key& name, const Service& service, const ObjectCache& cache) {
  std::map<std::string, Group> groups;
  if (service.selector.empty()) return groups;

  for (const Key& key : cache.pods_for(name.ns, service.selector)) {
    const Pod& pod = *cache.pod(key);
    if (!selects(service, pod.labels)) continue;
    const watch::PodEndpoint endpoint = endpoint_of(pod, service, name.name);
    Json ports = Json::array();
    for (const Port& port : endpoint.ports)
      ports.push_back({{"name", port.name}, {"protocol", to_string(port.protocol)}, {"port", port.number}});

    for (const Address& address : endpoint.addresses) {
      Json shape{{"addressType", address.is_v4() ? "IPv4" : "IPv6"}, {"ports", ports}};
      Json entry{{"addresses", Json::array({address.to_string()})},
                 {"conditions",
                  {{"ready", endpoint.ready}, {"serving", endpoint.serving}, {"terminating", endpoint.terminating}}},
                 {"targetRef", {{"kind", "Pod"}, {"namespace", key.ns}, {"name", key.name}, {"uid", pod.uid}}}};
      if (!endpoint.hostname.empty()) entry["hostname"] = endpoint.hostname;
      Group& group = groups[name.name + "-" + watch::name_hash(shape.dump())];
      group.shape = std::move(shape);
      group.endpoints.emplace(key.name, std::move(entry));
    }
  }
  return groups;
}

/// Distributes a group's endpoints among slices, keyed by slice name. `existing` are the Service's present slices.
std::map<std::string, Endpoints> distribute_endpoints(const std::string& first_name, Endpoints unplaced,
                                                      const std::vector<Key>& existing, const ObjectCache& cache) {
  std::map<std::string, Endpoints> slices;
  for (const Key& key : existing) {
    if (key.name != first_name && !key.name.starts_with(first_name + "-")) continue;
    for (const Field& listed : cache.unstructured({Kind::endpoint_slice, key})->root()["endpoints"].items()) {
      if (auto kept = unplaced.extract(listed["targetRef"]["name"].text())) slices[key.name].insert(std::move(kept));
    }
  }
  for (size_t number = 0; !unplaced.empty(); ++number) {
    Endpoints& slice = slices[number == 0 ? first_name : first_name + "-" + std::to_string(number)];
    while (!unplaced.empty() && slice.size() < endpoints_per_slice) slice.insert(unplaced.extract(unplaced.begin()));
  }
  return slices;
}

void write_slice(const Key& key, Json slice, const Ref& owner, const ObjectCache& cache, Plan& plan) {
  const Meta& service = *cache.meta(owner);
  const Ref ref{Kind::endpoint_slice, key};
  const Unstructured* existing = cache.unstructured(ref);
  if (existing != nullptr && existing->is_controlled_by(service.uid) &&
      existing->document->at("endpoints") == slice["endpoints"]) {
    return;
  }
  const Json labels{{watch::label::service_name, owner.key.name},
                    {"endpointslice.kubernetes.io/managed-by", "endpointslice-controller.k8s.io"}};
  const Json owners = controllers::to_json({controllers::controller_reference(owner, service)});
  slice["metadata"] = {{"name", key.name}, {"namespace", key.ns}, {"labels", labels}, {"ownerReferences", owners}};
  if (existing == nullptr) {
    plan.create(Kind::endpoint_slice, std::move(slice));
  } else {
    plan.patch(ref, *existing, std::move(slice));
  }
}

Plan reconcile_service(const Ref& ref, const ObjectCache& cache, WallTime /*now*/) {
  Plan plan;
  const controllers::ServiceView* view = cache.service(ref.key);
  if (view == nullptr) return plan;

  const std::vector<Key> existing = cache.owned(Kind::endpoint_slice, ref.key.ns, view->uid);
  std::set<std::string> wanted;
  for (auto& [first_name, group] : wanted_groups(ref.key, view->service, cache)) {
    plan.examined += group.endpoints.size();
    for (auto& [name, endpoints] : distribute_endpoints(first_name, std::move(group.endpoints), existing, cache)) {
      Json slice = group.shape;
      for (auto& [pod, endpoint] : endpoints) slice["endpoints"].push_back(std::move(endpoint));
      write_slice({ref.key.ns, name}, std::move(slice), ref, cache, plan);
      wanted.insert(name);
    }
  }
  for (const Key& key : existing) {
    if (!wanted.contains(key.name)) plan.remove({Kind::endpoint_slice, key}, *cache.meta({Kind::endpoint_slice, key}));
  }
  return plan;
}

std::vector<Key> affected_services(const Ref& ref, const Meta& meta, const ObjectCache& cache) {
  if (ref.kind == Kind::endpoint_slice)
    return meta.controller() != nullptr ? possible_owners(cache, Kind::service, ref, meta) : std::vector<Key>();
  std::vector<Key> services = cache.services_for(ref.key.ns, meta.labels);
  std::erase_if(services, [&](const Key& key) { return !meta.labels.include(cache.service(key)->service.selector); });
  return services;
}

}  // namespace

Controller endpoint_slice_controller() {
  return {.name = "endpoint-slice-controller",
          .kind = Kind::service,
          .reads = {Kind::pod, Kind::endpoint_slice},
          .reconcile = reconcile_service,
          .affected_by = affected_services,
          .selects_by_label = true};
}

}  // namespace rollcall::embedded
