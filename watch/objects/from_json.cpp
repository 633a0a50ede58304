#include "watch/objects/from_json.hpp"

#include "base/text.hpp"
#include "watch/objects/api_address.hpp"
#include "watch/objects/isolation.hpp"

namespace rollcall::watch {
namespace {

template <typename Read>
void read_parts(const Field& list, BadParts bad, const Read& read) {
  for (const Field& part : list.items()) {
    try {
      read(part);
    } catch (const FieldError&) {
      if (bad == BadParts::refuse) throw;
    }
  }
}

Port read_port(const Field& port, std::string_view number_field) {
  const auto protocol = parse_protocol(port["protocol"].choice({"TCP", "UDP", "SCTP"}));
  return {port["name"].string(), protocol.value(), port[number_field].port()};
}

ServicePort read_service_port(const Field& field) {
  ServicePort port{read_port(field, "port")};
  const Field target = field["targetPort"];
  if (target.is_text()) {
    port.target_name = target.text();
  } else {
    port.target_number = target.port();
  }
  return port;
}

Owner read_owner(const Field& owner) {
  return {owner["apiVersion"].string(), owner["kind"].string(),     owner["name"].string(),
          owner["uid"].string(),        owner["controller"].flag(), owner["blockOwnerDeletion"].flag()};
}

void add_container_ports(Pod& pod, const Field& container, Detail detail, BadParts bad) {
  read_parts(container["ports"], bad, [&](const Field& field) {
    if (Port port = read_port(field, "containerPort"); Pod::needs_port(port) || detail == Detail::full)
      pod.ports.push_back(std::move(port));
  });
}

}  // namespace

std::vector<Field> running_containers(const Field& spec) {
  std::vector<Field> containers = spec["containers"].items();
  for (const Field& container : spec["initContainers"].items()) {
    if (container["restartPolicy"].text() == "Always") containers.push_back(container);
  }
  return containers;
}

std::optional<Field> whole_object(const Object& object) {
  if (const auto* tree = std::get_if<Document>(&object)) return Field(**tree);
  if (const auto* packed = std::get_if<PackedDocument>(&object)) return Field(*packed);
  return std::nullopt;
}

Key key_from_json(const Field& object) {
  const Field metadata = object["metadata"];
  return {metadata["namespace"].string(), metadata["name"].string()};
}

std::optional<Owner> controller_from_json(const Field& object) {
  for (const Field& owner : object["metadata"]["ownerReferences"].items()) {
    if (owner["controller"].flag()) return read_owner(owner);
  }
  return std::nullopt;
}

Meta meta_from_json(const Field& object) {
  const Field metadata = object["metadata"];
  Meta meta{metadata["uid"].string(),
            parse_integer<uint64_t>(metadata["resourceVersion"].text()).value_or(0),
            metadata["labels"].labels(),
            {},
            metadata["creationTimestamp"].time().value_or(WallTime()),
            metadata["deletionTimestamp"].time()};
  for (const Field& owner : metadata["ownerReferences"].items()) meta.owners.push_back(read_owner(owner));
  return meta;
}

Service service_from_json(const Field& object, Detail detail, BadParts bad) {
  const Field spec = object["spec"];
  Service service;
  service.publish_not_ready = spec["publishNotReadyAddresses"].flag();
  service.external_name = spec["externalName"].text();
  service.selector = spec["selector"].labels();
  const Field shared = object["metadata"]["annotations"][shared_annotation];
  service.is_shared = shared.is_text() && shared.text() == "true";
  read_parts(spec["ports"], bad, [&](const Field& port) { service.ports.push_back(read_service_port(port)); });
  read_parts(spec["ipFamilies"], bad, [&](const Field& family) {
    (family.choice({"IPv4", "IPv6"}) == "IPv6" ? service.has_ipv6 : service.has_ipv4) = true;
  });
  if (spec["type"].text() == "ExternalName") {
    service.type = Service::Type::external_name;
  } else if (spec["clusterIP"].text() == "None") {
    service.type = Service::Type::headless;
  } else {
    read_parts(spec["clusterIPs"], bad, [&](const Field& ip) { service.cluster_ips.push_back(ip.address()); });
  }
  if (detail == Detail::usual) return service;
  for (const Field& ip : spec["externalIPs"].items()) service.external_addresses.push_back(ip.string());
  for (const Field& ingress : object["status"]["loadBalancer"]["ingress"].items())
    service.external_addresses.push_back(ingress["ip"].string(ingress["hostname"].text()));
  return service;
}

EndpointSlice slice_from_json(const Field& root, Detail detail, BadParts bad) {
  EndpointSlice slice;
  slice.version = meta_from_json(root).version;
  slice.service = root["metadata"]["labels"][label::service_name].text();
  read_parts(root["ports"], bad, [&](const Field& field) {
    if (Port port = read_port(field, "port"); port.number != 0) slice.ports.push_back(std::move(port));
  });
  if (root["addressType"].text() == "FQDN") return slice;

  read_parts(root["endpoints"], bad, [&](const Field& field) {
    const Field target = field["targetRef"];
    const std::string scope =
        scope_of_target(target["kind"].text(), target["namespace"].text(), root["metadata"]["namespace"].text());
    Endpoint endpoint{{},
                      field["conditions"]["ready"].flag(true),
                      field["hostname"].text(),
                      target["name"].text(),
                      digest_uid(target["uid"].text()),
                      field["conditions"]["terminating"].flag(),
                      detail == Detail::full ? field["zone"].text() : "",
                      scope};
    read_parts(field["addresses"], bad, [&](const Field& address) {
      endpoint.address = address.address();
      slice.endpoints.push_back(endpoint);
    });
  });
  slice.endpoints.shrink_to_fit();
  return slice;
}

Pod pod_from_json(const Field& object, Detail detail, BadParts bad) {
  Pod pod{meta_from_json(object)};
  const Field cost = object["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"];
  pod.deletion_cost = parse_integer<int>(cost.text()).value_or(0);

  const Field spec = object["spec"];
  pod.hostname = spec["hostname"].text();
  pod.subdomain = spec["subdomain"].text();
  pod.is_on_host_network = spec["hostNetwork"].flag(false);
  const std::string policy(spec["dnsPolicy"].text());
  pod.has_usual_search_path = !pod.is_on_host_network && (policy.empty() || policy.starts_with("ClusterFirst")) &&
                              spec["dnsConfig"]["searches"].items().empty();
  for (const Field& container : running_containers(spec)) add_container_ports(pod, container, detail, bad);

  const Field status = object["status"];
  pod.phase = parse_phase(status["phase"].text());
  for (const Field& condition : status["conditions"].items()) {
    if (condition["type"].text() != "Ready") continue;
    pod.ready = condition["status"].text() == "True";
    pod.readiness_changed = condition["lastTransitionTime"].time();
  }
  pod.started = status["startTime"].time();
  read_parts(status["podIPs"], bad, [&](const Field& entry) { pod.addresses.push_back(entry["ip"].address()); });
  if (const Field primary = status["podIP"]; pod.addresses.empty() && !primary.text().empty()) {
    if (bad == BadParts::refuse || parse_api_address(primary.text())) pod.addresses.push_back(primary.address());
  }
  return pod;
}

Object object_from_json(Kind kind, const Field& object, Detail detail, BadParts bad) {
  switch (kind) {
    case Kind::namespace_object:
      return Namespace{object["metadata"]["labels"].labels()};
    case Kind::service:
      return service_from_json(object, detail, bad);
    case Kind::endpoint_slice:
      return slice_from_json(object, detail, bad);
    case Kind::pod:
      return pod_from_json(object, detail, bad);
    default:
      throw std::logic_error("this kind has no slim view");
  }
}

}  // namespace rollcall::watch
