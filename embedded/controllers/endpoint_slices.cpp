#include "controllers/controller.hpp"
#include "controllers/ownership.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"
#include "watch/objects/go_json.hpp"

// For the embedded cluster, which has no limit on an object's size. So a Service has one slice for each family and set
// of ports, and no endpoint ever moves between slices.
namespace rollcall::watch::controllers {
namespace {

/// By the slice's name: its `addressType`, `ports` and `endpoints`.
std::map<std::string, Json> wanted_slices(const Ref& ref, const World& world) {
  std::map<std::string, Json> slices;
  const Service service = service_from_json(*world.whole(ref)->document);
  if (service.selector.empty()) return slices;

  for (const Key& key : world.all(Kind::pod, ref.key.space)) {
    const Pod& pod = *world.pod(key);
    if (!selects(service, pod.labels)) continue;
    const PodEndpoint endpoint = endpoint_of(pod, service, ref.key.name);
    Json ports = Json::array();
    for (const Port& port : endpoint.ports)
      ports.push_back({{"name", port.name}, {"protocol", to_string(port.protocol)}, {"port", port.number}});

    for (const Address& address : endpoint.addresses) {
      const Json shape{{"addressType", address.is_v4() ? "IPv4" : "IPv6"}, {"ports", ports}};
      Json entry{{"addresses", Json::array({address.to_string()})},
                 {"conditions",
                  {{"ready", endpoint.ready}, {"serving", endpoint.serving}, {"terminating", endpoint.terminating}}},
                 {"targetRef", {{"kind", "Pod"}, {"namespace", key.space}, {"name", key.name}, {"uid", pod.uid}}}};
      if (!endpoint.hostname.empty()) entry["hostname"] = endpoint.hostname;
      slices.try_emplace(ref.key.name + "-" + name_hash(shape.dump()), shape)
          .first->second["endpoints"]
          .push_back(std::move(entry));
    }
  }
  return slices;
}

Plan reconcile(const Ref& ref, const World& world, WallTime /*now*/) {
  Plan plan;
  const Whole& service = *world.whole(ref);
  if (service.deletion) return plan;

  std::map<std::string, Json> wanted = wanted_slices(ref, world);
  for (auto& [name, slice] : wanted) {
    const Ref slice_ref{Kind::endpoint_slice, {ref.key.space, name}};
    const Whole* existing = world.whole(slice_ref);
    const Json owners = to_json({controller_reference(ref, service)});
    if (existing != nullptr && existing->controller() != nullptr && existing->controller()->uid == service.uid &&
        existing->document->at("endpoints") == slice["endpoints"]) {
      continue;
    }
    const Json labels{{label::service_name, ref.key.name},
                      {"endpointslice.kubernetes.io/managed-by", "endpointslice-controller.k8s.io"}};
    slice["metadata"] = {{"name", name}, {"namespace", ref.key.space}, {"labels", labels}, {"ownerReferences", owners}};
    existing == nullptr ? plan.create(Kind::endpoint_slice, std::move(slice))
                        : plan.patch(slice_ref, *existing, std::move(slice));
  }
  for (const Key& key : world.owned(Kind::endpoint_slice, ref.key.space, service.uid)) {
    if (!wanted.contains(key.name)) plan.remove({Kind::endpoint_slice, key}, *world.meta({Kind::endpoint_slice, key}));
  }
  return plan;
}

std::vector<Key> concerned(const Ref& ref, const Meta& meta, const World& world) {
  if (ref.kind == Kind::endpoint_slice)
    return meta.controller() != nullptr ? possible_owners(world, Kind::service, ref, meta) : std::vector<Key>();
  std::vector<Key> services = world.all(Kind::service, ref.key.space);
  std::erase_if(services, [&](const Key& key) {
    const Labels selector = world.whole({Kind::service, key})->root()["spec"]["selector"].labels();
    return selector.empty() || !meta.labels.include(selector);
  });
  return services;
}

}  // namespace

Controller endpoint_slice_controller() {
  return {"endpoint-slice-controller", Kind::service, {Kind::pod, Kind::endpoint_slice}, reconcile, concerned};
}

}  // namespace rollcall::watch::controllers
