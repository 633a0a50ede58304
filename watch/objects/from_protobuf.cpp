#include "watch/objects/from_protobuf.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "watch/objects/api_address.hpp"
#include "watch/objects/isolation.hpp"
#include "watch/objects/protobuf_fields.hpp"

namespace rollcall::watch {
namespace {

std::optional<Address> read_address(std::string_view text, std::string& fault) {
  const auto address = parse_api_address(text);
  if (!address && fault.empty()) fault = quote(text) + " is not an IP address";
  return address;
}

template <typename T>
void add_if_valid(std::vector<T>& parts, std::optional<T> part) {
  if (part) parts.push_back(std::move(*part));
}

WallTime read_time(std::string_view message) {
  return time_from_unix(Fields::number_of(message, tag::time::seconds));
}

uint16_t read_port_number(int64_t number) {
  return number > 0 && number <= 65535 ? static_cast<uint16_t>(number) : 0;
}

/// The ports of Services, slices and containers differ only in the field number of the protocol.
std::optional<Port> read_port(std::string_view message, uint32_t protocol_field, std::string& fault) {
  const std::string_view protocol_name = Fields::bytes_of(message, protocol_field);
  const auto protocol = parse_protocol(protocol_name);
  if (!protocol) {
    if (fault.empty()) fault = "unknown protocol " + quote(protocol_name);
    return std::nullopt;
  }
  return Port{std::string(Fields::bytes_of(message, tag::port::name)), *protocol,
              read_port_number(Fields::number_of(message, tag::port::number))};
}

std::optional<ServicePort> read_service_port(std::string_view message, std::string& fault) {
  auto port = read_port(message, tag::port::protocol, fault);
  if (!port) return std::nullopt;
  const std::string_view target = Fields::bytes_of(message, tag::port::target_port);
  return ServicePort{std::move(*port), std::string(Fields::bytes_of(target, tag::int_or_string::text)),
                     read_port_number(Fields::number_of(target, tag::int_or_string::number))};
}

std::vector<std::string> read_external_addresses(std::string_view service) {
  std::vector<std::string> addresses;
  for (Fields field(Fields::bytes_of(service, tag::object::spec)); field.next();) {
    if (field.is(tag::service_spec::external_ips)) addresses.emplace_back(field.bytes());
  }
  const std::string_view status = Fields::bytes_of(service, tag::object::status);
  for (Fields field(Fields::bytes_of(status, tag::load_balancer::in_service_status)); field.next();) {
    if (!field.is(tag::load_balancer::ingress)) continue;
    const std::string_view ip = Fields::bytes_of(field.bytes(), tag::ingress::ip);
    addresses.emplace_back(ip.empty() ? Fields::bytes_of(field.bytes(), tag::ingress::hostname) : ip);
  }
  return addresses;
}

Namespace read_namespace(std::string_view message) {
  Namespace ns;
  for (Fields field(Fields::bytes_of(message, tag::object::metadata)); field.next();) {
    if (field.is(tag::object_meta::labels)) add_label(ns.labels, field.bytes());
  }
  return ns;
}

/// `map` is the tag of the labels or of the annotations. The result is empty if there is no such key.
std::string_view find_in_metadata(std::string_view message, uint32_t map, std::string_view key) {
  for (Fields field(Fields::bytes_of(message, tag::object::metadata)); field.next();) {
    if (field.is(map) && Fields::bytes_of(field.bytes(), tag::map_entry::key) == key)
      return Fields::bytes_of(field.bytes(), tag::map_entry::value);
  }
  return {};
}

Service read_service(std::string_view message, Detail detail, std::string& fault) {
  Service service;
  service.is_shared = find_in_metadata(message, tag::object_meta::annotations, shared_annotation) == "true";
  if (detail == Detail::full) service.external_addresses = read_external_addresses(message);
  std::string_view type;
  std::string_view primary_ip;
  std::vector<std::string_view> ips;
  for (Fields field(Fields::bytes_of(message, tag::object::spec)); field.next();) {
    if (field.is(tag::service_spec::ports)) add_if_valid(service.ports, read_service_port(field.bytes(), fault));
    if (field.is(tag::service_spec::selector)) add_label(service.selector, field.bytes());
    if (field.is(tag::service_spec::cluster_ip)) primary_ip = field.bytes();
    if (field.is(tag::service_spec::type)) type = field.bytes();
    if (field.is(tag::service_spec::external_name)) service.external_name = field.bytes();
    if (field.is(tag::service_spec::publish_not_ready_addresses)) service.publish_not_ready = field.flag();
    if (field.is(tag::service_spec::cluster_ips)) ips.push_back(field.bytes());
    if (field.is(tag::service_spec::ip_families))
      (field.bytes() == "IPv6" ? service.has_ipv6 : service.has_ipv4) = true;
  }
  if (type == "ExternalName") {
    service.type = Service::Type::external_name;
  } else if (primary_ip == "None") {
    service.type = Service::Type::headless;
  } else {
    if (ips.empty()) ips.push_back(primary_ip);
    for (const std::string_view ip : ips) add_if_valid(service.cluster_ips, read_address(ip, fault));
  }
  return service;
}

void add_endpoint(EndpointList& list, std::string_view message, std::string_view ns, std::string_view cluster,
                  Detail detail, std::string& fault) {
  Endpoint endpoint{.locality = cluster};
  std::string scope;
  for (Fields field(message); field.next();) {
    if (field.is(tag::endpoint::conditions))
      endpoint.ready = Fields::number_of(field.bytes(), tag::endpoint_conditions::ready, 1) != 0;
    if (field.is(tag::endpoint::conditions))
      endpoint.terminating = Fields::number_of(field.bytes(), tag::endpoint_conditions::terminating) != 0;
    if (field.is(tag::endpoint::hostname)) endpoint.hostname = field.bytes();
    if (field.is(tag::endpoint::zone) && detail == Detail::full) endpoint.locality = field.bytes();
    if (field.is(tag::endpoint::target_ref)) {
      endpoint.pod_name = Fields::bytes_of(field.bytes(), tag::object_reference::name);
      endpoint.pod_uid = digest_uid(Fields::bytes_of(field.bytes(), tag::object_reference::uid));
      scope = scope_of_target(Fields::bytes_of(field.bytes(), tag::object_reference::kind),
                              Fields::bytes_of(field.bytes(), tag::object_reference::ns), ns);
      endpoint.pod_scope = scope;
    }
  }
  for (Fields field(message); field.next();) {
    if (!field.is(tag::endpoint::addresses)) continue;
    const auto address = read_address(field.bytes(), fault);
    if (!address) continue;
    endpoint.address = *address;
    list.push_back(endpoint);
  }
}

std::string read_source_cluster(std::string_view slice) {
  std::string cluster = to_lower(find_in_metadata(slice, tag::object_meta::labels, label::source_cluster));
  if (!is_dns_label(cluster))
    throw std::runtime_error(std::string(label::source_cluster) +
                             " is not a DNS label, so the members cannot be named");
  return cluster;
}

EndpointSlice read_slice(std::string_view message, Detail detail, std::string& fault) {
  const bool is_imported = detail == Detail::imported;
  const std::string cluster = is_imported ? read_source_cluster(message) : "";
  EndpointSlice slice;
  slice.service = find_in_metadata(message, tag::object_meta::labels,
                                   is_imported ? label::imported_service_name : label::service_name);
  std::string_view ns;
  for (Fields field(Fields::bytes_of(message, tag::object::metadata)); field.next();) {
    if (field.is(tag::object_meta::ns)) ns = field.bytes();
    if (field.is(tag::object_meta::resource_version))
      slice.version = parse_integer<uint64_t>(field.bytes()).value_or(0);

    if (field.is(tag::object_meta::annotations) &&
        Fields::bytes_of(field.bytes(), tag::map_entry::key) == "endpoints.kubernetes.io/last-change-trigger-time") {
      slice.triggered = parse_timestamp(Fields::bytes_of(field.bytes(), tag::map_entry::value));
    }
  }
  const bool has_addresses = Fields::bytes_of(message, tag::endpoint_slice::address_type) != "FQDN";
  for (Fields field(message); field.next();) {
    if (field.is(tag::endpoint_slice::endpoints) && has_addresses)
      add_endpoint(slice.endpoints, field.bytes(), ns, cluster, detail, fault);
    if (field.is(tag::endpoint_slice::ports))
      add_if_valid(slice.ports, read_port(field.bytes(), tag::port::protocol, fault));
  }
  // A port without a number means all ports, which an SRV record cannot express.
  std::erase_if(slice.ports, [](const Port& port) { return port.number == 0; });
  slice.endpoints.shrink_to_fit();
  return slice;
}

void add_container_ports(Pod& pod, std::string_view container, Detail detail, std::string& fault) {
  for (Fields field(container); field.next();) {
    if (!field.is(tag::container::ports)) continue;
    auto port = read_port(field.bytes(), tag::container_port::protocol, fault);
    if (port && (detail == Detail::full || Pod::needs_port(*port))) pod.ports.push_back(std::move(*port));
  }
}

Owner read_owner(std::string_view message) {
  const auto text = [&](uint32_t field) { return std::string(Fields::bytes_of(message, field)); };
  return {text(tag::owner_reference::api_version),
          text(tag::owner_reference::kind),
          text(tag::owner_reference::name),
          text(tag::owner_reference::uid),
          Fields::number_of(message, tag::owner_reference::controller) != 0,
          Fields::number_of(message, tag::owner_reference::block_owner_deletion) != 0};
}

void read_pod_metadata(Pod& pod, std::string_view metadata) {
  for (Fields field(metadata); field.next();) {
    if (field.is(tag::object_meta::uid)) pod.uid = field.bytes();
    if (field.is(tag::object_meta::resource_version)) pod.version = parse_integer<uint64_t>(field.bytes()).value_or(0);
    if (field.is(tag::object_meta::owner_references)) pod.owners.push_back(read_owner(field.bytes()));
    if (field.is(tag::object_meta::creation_timestamp)) pod.created = read_time(field.bytes());
    if (field.is(tag::object_meta::deletion_timestamp)) pod.deletion = read_time(field.bytes());
    if (field.is(tag::object_meta::labels)) add_label(pod.labels, field.bytes());
  }
}

void read_pod_spec(Pod& pod, std::string_view spec, Detail detail, std::string& fault) {
  for (Fields field(spec); field.next();) {
    if (field.is(tag::pod_spec::containers)) add_container_ports(pod, field.bytes(), detail, fault);
    if (field.is(tag::pod_spec::hostname)) pod.hostname = field.bytes();
    if (field.is(tag::pod_spec::subdomain)) pod.subdomain = field.bytes();
    if (field.is(tag::pod_spec::host_network)) pod.is_on_host_network = field.flag();
    if ((field.is(tag::pod_spec::host_network) && field.flag()) ||
        (field.is(tag::pod_spec::dns_policy) && !field.bytes().starts_with("ClusterFirst")) ||
        (field.is(tag::pod_spec::dns_config) && !Fields::bytes_of(field.bytes(), tag::dns_config::searches).empty()))
      pod.has_usual_search_path = false;
    // An init container that always restarts is a sidecar.
    if (field.is(tag::pod_spec::init_containers) &&
        Fields::bytes_of(field.bytes(), tag::container::restart_policy) == "Always")
      add_container_ports(pod, field.bytes(), detail, fault);
  }
}

void read_pod_status(Pod& pod, std::string_view status, std::string& fault) {
  for (Fields field(status); field.next();) {
    if (field.is(tag::pod_status::phase)) pod.phase = parse_phase(field.bytes());
    if (field.is(tag::pod_status::conditions) && Fields::bytes_of(field.bytes(), tag::pod_condition::type) == "Ready") {
      pod.ready = Fields::bytes_of(field.bytes(), tag::pod_condition::status) == "True";
      if (const auto time = Fields::bytes_of(field.bytes(), tag::pod_condition::last_transition_time); !time.empty())
        pod.readiness_changed = read_time(time);
    }
    if (field.is(tag::pod_status::start_time)) pod.started = read_time(field.bytes());
    if (field.is(tag::pod_status::pod_ips))
      add_if_valid(pod.addresses, read_address(Fields::bytes_of(field.bytes(), tag::pod_ip::ip), fault));
  }
}

Pod read_pod(std::string_view message, Detail detail, std::string& fault) {
  Pod pod;
  read_pod_metadata(pod, Fields::bytes_of(message, tag::object::metadata));
  read_pod_spec(pod, Fields::bytes_of(message, tag::object::spec), detail, fault);
  read_pod_status(pod, Fields::bytes_of(message, tag::object::status), fault);
  return pod;
}

}  // namespace

Identity identity_from_protobuf(std::string_view message) {
  Identity identity;
  for (Fields field(Fields::bytes_of(message, tag::object::metadata)); field.next();) {
    if (field.is(tag::object_meta::name)) identity.key.name = field.bytes();
    if (field.is(tag::object_meta::ns)) identity.key.ns = field.bytes();
    if (field.is(tag::object_meta::resource_version)) identity.resource_version = field.bytes();
  }
  return identity;
}

Object object_from_protobuf(Kind kind, std::string_view message, Detail detail, std::string* fault) {
  std::string ignored_fault;
  std::string& first_fault = fault != nullptr ? *fault : ignored_fault;
  switch (kind) {
    case Kind::namespace_object:
      return read_namespace(message);
    case Kind::service:
      return read_service(message, detail, first_fault);
    case Kind::endpoint_slice:
      return read_slice(message, detail, first_fault);
    case Kind::pod:
      return read_pod(message, detail, first_fault);
    default:
      throw std::logic_error("this kind has no slim view");
  }
}

}  // namespace rollcall::watch
