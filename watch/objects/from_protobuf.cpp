#include "watch/objects/from_protobuf.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "watch/objects/protobuf_fields.hpp"

// Field numbers are those of the generated.proto files in k8s.io/api and k8s.io/apimachinery.
namespace rollcall::watch {
namespace {

constexpr uint32_t metadata_field = 1;
constexpr uint32_t spec_field = 2;
constexpr uint32_t status_field = 3;

Address read_address(std::string_view text) {
  const auto address = Address::parse(text);
  if (!address) throw std::runtime_error(quote(text) + " is not an IP address");
  return *address;
}

WallTime read_time(std::string_view message) {
  return time_from_unix(Fields::number_of(message, 1));
}

void add_label(Labels& labels, std::string_view entry) {
  labels.add(Fields::bytes_of(entry, 1), Fields::bytes_of(entry, 2));
}

uint16_t read_port_number(int64_t number) {
  return number > 0 && number <= 65535 ? static_cast<uint16_t>(number) : 0;
}

/// Service, slice and container ports differ only in where the protocol stands.
Port read_port(std::string_view message, uint32_t protocol_field) {
  const std::string_view protocol_name = Fields::bytes_of(message, protocol_field);
  const auto protocol = parse_protocol(protocol_name);
  if (!protocol) throw std::runtime_error("unknown protocol " + quote(protocol_name));
  return {std::string(Fields::bytes_of(message, 1)), *protocol, read_port_number(Fields::number_of(message, 3))};
}

ServicePort read_service_port(std::string_view message) {
  const std::string_view target = Fields::bytes_of(message, 4);
  return {read_port(message, 2), std::string(Fields::bytes_of(target, 3)),
          read_port_number(Fields::number_of(target, 2))};
}

Service read_service(std::string_view message) {
  Service service;
  std::string_view type;
  std::string_view primary_ip;
  std::vector<std::string_view> ips;
  for (Fields field(Fields::bytes_of(message, spec_field)); field.next();) {
    if (field.is(1)) service.ports.push_back(read_service_port(field.bytes()));
    if (field.is(2)) add_label(service.selector, field.bytes());
    if (field.is(3)) primary_ip = field.bytes();
    if (field.is(4)) type = field.bytes();
    if (field.is(10)) service.external_name = field.bytes();
    if (field.is(13)) service.publish_not_ready = field.flag();
    if (field.is(18)) ips.push_back(field.bytes());
    if (field.is(19)) (field.bytes() == "IPv6" ? service.has_ipv6 : service.has_ipv4) = true;
  }
  if (type == "ExternalName") {
    service.type = Service::Type::external_name;
  } else if (primary_ip == "None") {
    service.type = Service::Type::headless;
  } else {
    if (ips.empty()) ips.push_back(primary_ip);
    std::transform(ips.begin(), ips.end(), std::back_inserter(service.cluster_ips), read_address);
  }
  return service;
}

void add_endpoint(EndpointList& list, std::string_view message) {
  Endpoint endpoint;
  for (Fields field(message); field.next();) {
    if (field.is(2)) endpoint.ready = Fields::number_of(field.bytes(), 1, 1) != 0;
    if (field.is(2)) endpoint.terminating = Fields::number_of(field.bytes(), 3) != 0;
    if (field.is(3)) endpoint.hostname = field.bytes();
    if (field.is(4)) {
      endpoint.pod_name = Fields::bytes_of(field.bytes(), 3);
      endpoint.pod_uid = digest_uid(Fields::bytes_of(field.bytes(), 4));
    }
  }
  for (Fields field(message); field.next();) {
    if (!field.is(1)) continue;
    endpoint.address = read_address(field.bytes());
    list.push_back(endpoint);
  }
}

EndpointSlice read_slice(std::string_view message) {
  EndpointSlice slice;
  for (Fields field(Fields::bytes_of(message, metadata_field)); field.next();) {
    if (field.is(6)) slice.version = parse_integer<uint64_t>(field.bytes()).value_or(0);
    if (field.is(11) && Fields::bytes_of(field.bytes(), 1) == label::service_name) {
      slice.service = Fields::bytes_of(field.bytes(), 2);
    }
    if (field.is(12) && Fields::bytes_of(field.bytes(), 1) == "endpoints.kubernetes.io/last-change-trigger-time") {
      slice.triggered = parse_timestamp(Fields::bytes_of(field.bytes(), 2));
    }
  }
  const bool has_addresses = Fields::bytes_of(message, 4) != "FQDN";
  for (Fields field(message); field.next();) {
    if (field.is(2) && has_addresses) add_endpoint(slice.endpoints, field.bytes());
    if (field.is(3)) slice.ports.push_back(read_port(field.bytes(), 2));
  }
  // A port without a number means all ports, which no SRV record can say.
  std::erase_if(slice.ports, [](const Port& port) { return port.number == 0; });
  slice.endpoints.shrink_to_fit();
  return slice;
}

void add_named_ports(Pod& pod, std::string_view container) {
  for (Fields field(container); field.next();) {
    if (field.is(6) && !Fields::bytes_of(field.bytes(), 1).empty()) pod.ports.push_back(read_port(field.bytes(), 4));
  }
}

Owner read_owner(std::string_view message) {
  const auto text = [&](uint32_t tag) { return std::string(Fields::bytes_of(message, tag)); };
  return {text(5), text(1), text(3), text(4), Fields::number_of(message, 6) != 0, Fields::number_of(message, 7) != 0};
}

void read_pod_metadata(Pod& pod, std::string_view metadata) {
  for (Fields field(metadata); field.next();) {
    if (field.is(5)) pod.uid = field.bytes();
    if (field.is(6)) pod.version = parse_integer<uint64_t>(field.bytes()).value_or(0);
    if (field.is(13)) pod.owners.push_back(read_owner(field.bytes()));
    if (field.is(8)) pod.created = read_time(field.bytes());
    if (field.is(9)) pod.deletion = read_time(field.bytes());
    if (field.is(11)) add_label(pod.labels, field.bytes());
  }
}

void read_pod_spec(Pod& pod, std::string_view spec) {
  for (Fields field(spec); field.next();) {
    if (field.is(2)) add_named_ports(pod, field.bytes());
    if (field.is(16)) pod.hostname = field.bytes();
    if (field.is(17)) pod.subdomain = field.bytes();
    // An init container that always restarts is a sidecar.
    if (field.is(20) && Fields::bytes_of(field.bytes(), 24) == "Always") add_named_ports(pod, field.bytes());
  }
}

void read_pod_status(Pod& pod, std::string_view status) {
  for (Fields field(status); field.next();) {
    if (field.is(1)) pod.phase = parse_phase(field.bytes());
    if (field.is(2) && Fields::bytes_of(field.bytes(), 1) == "Ready") {
      pod.ready = Fields::bytes_of(field.bytes(), 2) == "True";
      if (const auto time = Fields::bytes_of(field.bytes(), 4); !time.empty()) pod.readiness_changed = read_time(time);
    }
    if (field.is(7)) pod.started = read_time(field.bytes());
    if (field.is(12)) pod.addresses.push_back(read_address(Fields::bytes_of(field.bytes(), 1)));
  }
}

Pod read_pod(std::string_view message) {
  Pod pod;
  read_pod_metadata(pod, Fields::bytes_of(message, metadata_field));
  read_pod_spec(pod, Fields::bytes_of(message, spec_field));
  read_pod_status(pod, Fields::bytes_of(message, status_field));
  return pod;
}

}  // namespace

Identity identity_from_protobuf(std::string_view message) {
  Identity identity;
  for (Fields field(Fields::bytes_of(message, metadata_field)); field.next();) {
    if (field.is(1)) identity.key.name = field.bytes();
    if (field.is(3)) identity.key.space = field.bytes();
    if (field.is(6)) identity.resource_version = field.bytes();
  }
  return identity;
}

Object object_from_protobuf(Kind kind, std::string_view message) {
  switch (kind) {
    case Kind::namespace_object:
      return Namespace{};
    case Kind::service:
      return read_service(message);
    case Kind::endpoint_slice:
      return read_slice(message);
    case Kind::pod:
      return read_pod(message);
    default:
      throw std::logic_error("this kind has no slim view");
  }
}

}  // namespace rollcall::watch
