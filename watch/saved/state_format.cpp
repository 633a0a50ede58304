#include "watch/saved/state_format.hpp"

#include <openssl/sha.h>
#include <protozero/pbf_writer.hpp>

#include "watch/objects/protobuf_fields.hpp"
#include "watch/saved/state_tags.hpp"

// The numeric values of the enumerations written here are part of the file format, and must not change.
namespace rollcall::watch::saved {
namespace {

using protozero::pbf_writer;

constexpr std::string_view magic = "RCST";
constexpr std::string_view version_1("\0\0\0\1", 4);
constexpr std::string_view version_2("\0\0\0\2", 4);
constexpr size_t header_size = magic.size() + version_1.size() + SHA256_DIGEST_LENGTH;

std::string checksum(std::string_view body) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(body.data()), body.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

void put(pbf_writer& out, uint32_t tag, std::string_view bytes) {
  out.add_bytes(tag, bytes.data(), bytes.size());
}

void put_port(pbf_writer& parent, uint32_t tag, const ServicePort& port) {
  pbf_writer out(parent, tag);
  put(out, tag::port::name, port.port.name);
  out.add_int64(tag::port::protocol, static_cast<int>(port.port.protocol));
  out.add_int64(tag::port::number, port.port.number);
  put(out, tag::port::target_name, port.target_name);
  out.add_int64(tag::port::target_number, port.target_number);
}

void put_labels(pbf_writer& parent, uint32_t tag, const Labels& labels) {
  for (const auto& [key, value] : labels.pairs()) {
    pbf_writer out(parent, tag);
    put(out, tag::map_entry::key, key);
    put(out, tag::map_entry::value, value);
  }
}

void put_service(pbf_writer& out, const Service& service) {
  out.add_int64(tag::service::type, static_cast<int>(service.type));
  out.add_bool(tag::service::publish_not_ready, service.publish_not_ready);
  out.add_bool(tag::service::has_ipv4, service.has_ipv4);
  out.add_bool(tag::service::has_ipv6, service.has_ipv6);
  for (const Address& ip : service.cluster_ips) put(out, tag::service::cluster_ips, ip.bytes());
  for (const ServicePort& port : service.ports) put_port(out, tag::service::ports, port);
  put(out, tag::service::external_name, service.external_name);
  put_labels(out, tag::service::selector, service.selector);
  if (service.is_shared) out.add_bool(tag::service::is_shared, true);
  for (const std::string& address : service.external_addresses) put(out, tag::service::external_addresses, address);
}

void put_slice(pbf_writer& out, const EndpointSlice& slice) {
  put(out, tag::slice::service, slice.service);
  out.add_uint64(tag::slice::version, slice.version);
  for (const Port& port : slice.ports) put_port(out, tag::slice::ports, {port});
  for (const Endpoint& endpoint : slice.endpoints) {
    pbf_writer each(out, tag::slice::endpoints);
    put(each, tag::endpoint::address, endpoint.address.bytes());
    each.add_bool(tag::endpoint::ready, endpoint.ready);
    each.add_bool(tag::endpoint::terminating, endpoint.terminating);
    put(each, tag::endpoint::hostname, endpoint.hostname);
    put(each, tag::endpoint::pod_name, endpoint.pod_name);
    each.add_uint64(tag::endpoint::pod_uid, endpoint.pod_uid);
    if (!endpoint.locality.empty()) put(each, tag::endpoint::locality, endpoint.locality);
    if (!endpoint.pod_scope.empty()) put(each, tag::endpoint::pod_scope, endpoint.pod_scope);
  }
}

/// Release 0.3 did not save whether a pod declares port 53. That matters only in the namespace that is unrestricted by
/// default, so only its pods are marked as having the information.
bool dns_port_matters_in(std::string_view ns) {
  return ns == "kube-system";
}

void put_pod(pbf_writer& out, const Pod& pod, std::string_view ns) {
  if (dns_port_matters_in(ns)) out.add_bool(tag::pod::knows_dns_port, true);
  put_labels(out, tag::pod::labels, pod.labels);
  put(out, tag::pod::hostname, pod.hostname);
  put(out, tag::pod::subdomain, pod.subdomain);
  for (const Address& address : pod.addresses) put(out, tag::pod::addresses, address.bytes());
  for (const Port& port : pod.ports) put_port(out, tag::pod::ports, {port});
  out.add_int64(tag::pod::phase, static_cast<int>(pod.phase));
  out.add_bool(tag::pod::ready, pod.ready);
  out.add_bool(tag::pod::has_own_network, !pod.is_on_host_network);
  out.add_bool(tag::pod::terminating, pod.deletion.has_value());
}

template <typename Enum>
Enum to_enum(int64_t number, Enum last) {
  if (number < 0 || number > static_cast<int64_t>(last)) throw std::runtime_error("it holds an unknown code");
  return static_cast<Enum>(number);
}

Address get_address(std::string_view bytes) {
  if (bytes.size() != 4 && bytes.size() != 16) throw std::runtime_error("it holds a bad address");
  return Address::from_bytes(bytes);
}

ServicePort get_port(std::string_view message) {
  const auto number = [&](uint32_t tag) { return static_cast<uint16_t>(Fields::number_of(message, tag)); };
  return {{std::string(Fields::bytes_of(message, tag::port::name)),
           to_enum(number(tag::port::protocol), Protocol::sctp), number(tag::port::number)},
          std::string(Fields::bytes_of(message, tag::port::target_name)),
          number(tag::port::target_number)};
}

Service get_service(std::string_view message) {
  Service service;
  for (Fields field(message); field.next();) {
    if (field.is(tag::service::type)) service.type = to_enum(field.number(), Service::Type::external_name);
    if (field.is(tag::service::publish_not_ready)) service.publish_not_ready = field.flag();
    if (field.is(tag::service::is_shared)) service.is_shared = field.flag();
    if (field.is(tag::service::has_ipv4)) service.has_ipv4 = field.flag();
    if (field.is(tag::service::has_ipv6)) service.has_ipv6 = field.flag();
    if (field.is(tag::service::cluster_ips)) service.cluster_ips.push_back(get_address(field.bytes()));
    if (field.is(tag::service::ports)) service.ports.push_back(get_port(field.bytes()));
    if (field.is(tag::service::external_name)) service.external_name = field.bytes();
    if (field.is(tag::service::selector)) add_label(service.selector, field.bytes());
    if (field.is(tag::service::external_addresses)) service.external_addresses.emplace_back(field.bytes());
  }
  return service;
}

Endpoint get_endpoint(std::string_view message) {
  Endpoint endpoint;
  for (Fields field(message); field.next();) {
    if (field.is(tag::endpoint::address)) endpoint.address = get_address(field.bytes());
    if (field.is(tag::endpoint::ready)) endpoint.ready = field.flag();
    if (field.is(tag::endpoint::terminating)) endpoint.terminating = field.flag();
    if (field.is(tag::endpoint::hostname)) endpoint.hostname = field.bytes();
    if (field.is(tag::endpoint::pod_name)) endpoint.pod_name = field.bytes();
    if (field.is(tag::endpoint::locality)) endpoint.locality = field.bytes();
    if (field.is(tag::endpoint::pod_scope)) endpoint.pod_scope = field.bytes();
    if (field.is(tag::endpoint::pod_uid)) endpoint.pod_uid = static_cast<UidDigest>(field.number());
  }
  return endpoint;
}

EndpointSlice get_slice(std::string_view message) {
  EndpointSlice slice;
  for (Fields field(message); field.next();) {
    if (field.is(tag::slice::service)) slice.service = field.bytes();
    if (field.is(tag::slice::version)) slice.version = static_cast<uint64_t>(field.number());
    if (field.is(tag::slice::ports)) slice.ports.push_back(get_port(field.bytes()).port);
    if (field.is(tag::slice::endpoints)) slice.endpoints.push_back(get_endpoint(field.bytes()));
  }
  return slice;
}

Namespace get_namespace(std::string_view message) {
  Namespace ns;
  for (Fields field(message); field.next();) {
    if (field.is(tag::namespace_object::labels)) add_label(ns.labels, field.bytes());
  }
  return ns;
}

Pod get_pod(std::string_view message, std::string_view ns) {
  Pod pod;
  // Unless the file says otherwise, assume that the address is a node's, so that it does not identify a tenant.
  pod.is_on_host_network = Fields::number_of(message, tag::pod::has_own_network) == 0;
  for (Fields field(message); field.next();) {
    if (field.is(tag::pod::labels)) add_label(pod.labels, field.bytes());
    if (field.is(tag::pod::hostname)) pod.hostname = field.bytes();
    if (field.is(tag::pod::subdomain)) pod.subdomain = field.bytes();
    if (field.is(tag::pod::addresses)) pod.addresses.push_back(get_address(field.bytes()));
    if (field.is(tag::pod::ports)) pod.ports.push_back(get_port(field.bytes()).port);
    if (field.is(tag::pod::phase)) pod.phase = to_enum(field.number(), Pod::Phase::unknown);
    if (field.is(tag::pod::ready)) pod.ready = field.flag();
    if (field.is(tag::pod::terminating) && field.flag()) pod.deletion = WallTime();
  }
  // Likewise, assume that it is a DNS cache, so that it is not unrestricted by default.
  if (dns_port_matters_in(ns) && Fields::number_of(message, tag::pod::knows_dns_port) == 0) pod.declare_dns_port();
  return pod;
}

Change get_object(std::string_view message) {
  Ref ref{};
  for (Fields field(message); field.next();) {
    if (field.is(tag::object::kind)) ref.kind = to_enum(field.number(), Kind::pod);
    if (field.is(tag::object::ns)) ref.key.ns = field.bytes();
    if (field.is(tag::object::name)) ref.key.name = field.bytes();
  }
  if (ref.kind == Kind::service) return {ref, get_service(message)};
  if (ref.kind == Kind::endpoint_slice) return {ref, get_slice(message)};
  return {ref, ref.kind == Kind::pod ? Object(get_pod(message, ref.key.ns)) : get_namespace(message)};
}

}  // namespace

std::string encode_state(const std::string& source, WallTime contact,
                         const std::function<void(const Visit&)>& for_each_object) {
  std::string file(header_size, '\0');
  pbf_writer body(file);
  put(body, tag::state::source, source);
  body.add_int64(tag::state::contact, whole_seconds(contact.time_since_epoch()));
  for_each_object([&](const Change& change) {
    pbf_writer out(body, tag::state::objects);
    out.add_int64(tag::object::kind, static_cast<int>(change.ref.kind));
    put(out, tag::object::ns, change.ref.key.ns);
    put(out, tag::object::name, change.ref.key.name);
    if (const auto* ns = std::get_if<Namespace>(&change.object))
      put_labels(out, tag::namespace_object::labels, ns->labels);
    if (const auto* service = std::get_if<Service>(&change.object)) put_service(out, *service);
    if (const auto* slice = std::get_if<EndpointSlice>(&change.object)) put_slice(out, *slice);
    if (const auto* pod = std::get_if<Pod>(&change.object)) put_pod(out, *pod, change.ref.key.ns);
  });
  file.replace(0, header_size,
               std::string(magic).append(version_2).append(checksum(std::string_view(file).substr(header_size))));
  return file;
}

State decode_state(std::string_view file) {
  if (file.size() < header_size || !file.starts_with(magic))
    throw std::runtime_error("it is damaged, or not a state file");
  const std::string_view version = file.substr(magic.size(), version_1.size());
  if (version != version_1 && version != version_2) throw std::runtime_error("it is in a newer format");
  const std::string_view body = file.substr(header_size);
  if (!file.substr(0, header_size).ends_with(checksum(body)))
    throw std::runtime_error("it is damaged: its checksum is wrong");
  return decode_state_body(body);
}

State decode_state_body(std::string_view body) {
  State state;
  for (Fields field(body); field.next();) {
    if (field.is(tag::state::source)) state.source = field.bytes();
    if (field.is(tag::state::contact)) state.contact = time_from_unix(field.number());
    if (field.is(tag::state::objects)) state.objects.push_back(get_object(field.bytes()));
  }
  return state;
}

}  // namespace rollcall::watch::saved
