#include "controllers/ownership.hpp"
#include "embedded/controllers/controllers.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"
#include "watch/objects/go_json.hpp"

// For the embedded cluster, which has no limit on an object's size. So a Service has one slice for each family and set
// of ports, and no endpoint ever moves between slices.
namespace rollcall::embedded {
namespace {

/// By the slice's name: its `addressType`, `ports` and `endpoints`.
std::map<std::string, Json> wanted_slices(const Ref& ref, const ObjectCache& cache) {
  std::map<std::string, Json> slices;
  const Service service = watch::service_from_json(*cache.unstructured(ref)->document);
  if (service.selector.empty()) return slices;

  for (const Key& key : cache.pods_for(ref.key.ns, service.selector)) {
    const Pod& pod = *cache.pod(key);
    if (!selects(service, pod.labels)) continue;
    const watch::PodEndpoint endpoint = endpoint_of(pod, service, ref.key.name);
    Json ports = Json::array();
    for (const Port& port : endpoint.ports)
      ports.push_back({{"name", port.name}, {"protocol", to_string(port.protocol)}, {"port", port.number}});

    for (const Address& address : endpoint.addresses) {
      const Json shape{{"addressType", address.is_v4() ? "IPv4" : "IPv6"}, {"ports", ports}};
      Json entry{{"addresses", Json::array({address.to_string()})},
                 {"conditions",
                  {{"ready", endpoint.ready}, {"serving", endpoint.serving}, {"terminating", endpoint.terminating}}},
                 {"targetRef", {{"kind", "Pod"}, {"namespace", key.ns}, {"name", key.name}, {"uid", pod.uid}}}};
      if (!endpoint.hostname.empty()) entry["hostname"] = endpoint.hostname;
      slices.try_emplace(ref.key.name + "-" + watch::name_hash(shape.dump()), shape)
          .first->second["endpoints"]
          .push_back(std::move(entry));
    }
  }
  return slices;
}

Plan reconcile_service(const Ref& ref, const ObjectCache& cache, WallTime /*now*/) {
  Plan plan;
  const Unstructured& service = *cache.unstructured(ref);
  if (service.deletion) return plan;

  std::map<std::string, Json> wanted = wanted_slices(ref, cache);
  for (auto& [name, slice] : wanted) {
    const Ref slice_ref{Kind::endpoint_slice, {ref.key.ns, name}};
    const Unstructured* existing = cache.unstructured(slice_ref);
    const Json owners = controllers::to_json({controllers::controller_reference(ref, service)});
    if (existing != nullptr && existing->controller() != nullptr && existing->controller()->uid == service.uid &&
        existing->document->at("endpoints") == slice["endpoints"]) {
      continue;
    }
    const Json labels{{watch::label::service_name, ref.key.name},
                      {"endpointslice.kubernetes.io/managed-by", "endpointslice-controller.k8s.io"}};
    slice["metadata"] = {{"name", name}, {"namespace", ref.key.ns}, {"labels", labels}, {"ownerReferences", owners}};
    if (existing == nullptr) {
      plan.create(Kind::endpoint_slice, std::move(slice));
    } else {
      plan.patch(slice_ref, *existing, std::move(slice));
    }
  }
  for (const Key& key : cache.owned(Kind::endpoint_slice, ref.key.ns, service.uid)) {
    if (!wanted.contains(key.name)) plan.remove({Kind::endpoint_slice, key}, *cache.meta({Kind::endpoint_slice, key}));
  }
  return plan;
}

std::vector<Key> affected_services(const Ref& ref, const Meta& meta, const ObjectCache& cache) {
  if (ref.kind == Kind::endpoint_slice)
    return meta.controller() != nullptr ? possible_owners(cache, Kind::service, ref, meta) : std::vector<Key>();
  std::vector<Key> services = cache.services_for(ref.key.ns, meta.labels);
  std::erase_if(services, [&](const Key& key) {
    const Labels selector = cache.unstructured({Kind::service, key})->root()["spec"]["selector"].labels();
    return !meta.labels.include(selector);
  });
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
