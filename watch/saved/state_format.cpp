#include "watch/saved/state_format.hpp"

#include <openssl/sha.h>
#include <protozero/pbf_writer.hpp>

#include "watch/objects/protobuf_fields.hpp"

// The field numbers, and the numbers of the enumerations that are written, are version 1 of the format.
namespace rollcall::watch::saved {
namespace {

using protozero::pbf_writer;

constexpr std::string_view magic = "RCST";
constexpr std::string_view version("\0\0\0\1", 4);
constexpr size_t header_size = magic.size() + version.size() + SHA256_DIGEST_LENGTH;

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
  put(out, 1, port.port.name);
  out.add_int64(2, static_cast<int>(port.port.protocol));
  out.add_int64(3, port.port.number);
  put(out, 4, port.target_name);
  out.add_int64(5, port.target_number);
}

void put_labels(pbf_writer& parent, uint32_t tag, const Labels& labels) {
  for (const auto& [key, value] : labels.pairs()) {
    pbf_writer out(parent, tag);
    put(out, 1, key);
    put(out, 2, value);
  }
}

void put_service(pbf_writer& out, const Service& service) {
  out.add_int64(4, static_cast<int>(service.type));
  out.add_bool(5, service.publish_not_ready);
  out.add_bool(6, service.has_ipv4);
  out.add_bool(7, service.has_ipv6);
  for (const Address& ip : service.cluster_ips) put(out, 8, ip.bytes());
  for (const ServicePort& port : service.ports) put_port(out, 9, port);
  put(out, 10, service.external_name);
  put_labels(out, 11, service.selector);
}

void put_slice(pbf_writer& out, const EndpointSlice& slice) {
  put(out, 4, slice.service);
  out.add_uint64(5, slice.version);
  for (const Port& port : slice.ports) put_port(out, 6, {port});
  for (const Endpoint& endpoint : slice.endpoints) {
    pbf_writer each(out, 7);
    put(each, 1, endpoint.address.bytes());
    each.add_bool(2, endpoint.ready);
    each.add_bool(3, endpoint.terminating);
    put(each, 4, endpoint.hostname);
    put(each, 5, endpoint.pod_name);
    each.add_uint64(6, endpoint.pod_uid);
  }
}

void put_pod(pbf_writer& out, const Pod& pod) {
  put_labels(out, 4, pod.labels);
  put(out, 5, pod.hostname);
  put(out, 6, pod.subdomain);
  for (const Address& address : pod.addresses) put(out, 7, address.bytes());
  for (const Port& port : pod.ports) put_port(out, 8, {port});
  out.add_int64(9, static_cast<int>(pod.phase));
  out.add_bool(10, pod.ready);
  out.add_bool(11, pod.deletion.has_value());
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
  return {{std::string(Fields::bytes_of(message, 1)), to_enum(number(2), Protocol::sctp), number(3)},
          std::string(Fields::bytes_of(message, 4)),
          number(5)};
}

Service get_service(std::string_view message) {
  Service service;
  for (Fields field(message); field.next();) {
    if (field.is(4)) service.type = to_enum(field.number(), Service::Type::external_name);
    if (field.is(5)) service.publish_not_ready = field.flag();
    if (field.is(6)) service.has_ipv4 = field.flag();
    if (field.is(7)) service.has_ipv6 = field.flag();
    if (field.is(8)) service.cluster_ips.push_back(get_address(field.bytes()));
    if (field.is(9)) service.ports.push_back(get_port(field.bytes()));
    if (field.is(10)) service.external_name = field.bytes();
    if (field.is(11)) service.selector.add(Fields::bytes_of(field.bytes(), 1), Fields::bytes_of(field.bytes(), 2));
  }
  return service;
}

Endpoint get_endpoint(std::string_view message) {
  Endpoint endpoint;
  for (Fields field(message); field.next();) {
    if (field.is(1)) endpoint.address = get_address(field.bytes());
    if (field.is(2)) endpoint.ready = field.flag();
    if (field.is(3)) endpoint.terminating = field.flag();
    if (field.is(4)) endpoint.hostname = field.bytes();
    if (field.is(5)) endpoint.pod_name = field.bytes();
    if (field.is(6)) endpoint.pod_uid = static_cast<UidDigest>(field.number());
  }
  return endpoint;
}

EndpointSlice get_slice(std::string_view message) {
  EndpointSlice slice;
  for (Fields field(message); field.next();) {
    if (field.is(4)) slice.service = field.bytes();
    if (field.is(5)) slice.version = static_cast<uint64_t>(field.number());
    if (field.is(6)) slice.ports.push_back(get_port(field.bytes()).port);
    if (field.is(7)) slice.endpoints.push_back(get_endpoint(field.bytes()));
  }
  return slice;
}

Pod get_pod(std::string_view message) {
  Pod pod;
  for (Fields field(message); field.next();) {
    if (field.is(4)) pod.labels.add(Fields::bytes_of(field.bytes(), 1), Fields::bytes_of(field.bytes(), 2));
    if (field.is(5)) pod.hostname = field.bytes();
    if (field.is(6)) pod.subdomain = field.bytes();
    if (field.is(7)) pod.addresses.push_back(get_address(field.bytes()));
    if (field.is(8)) pod.ports.push_back(get_port(field.bytes()).port);
    if (field.is(9)) pod.phase = to_enum(field.number(), Pod::Phase::unknown);
    if (field.is(10)) pod.ready = field.flag();
    if (field.is(11) && field.flag()) pod.deletion = WallTime();
  }
  return pod;
}

Change get_object(std::string_view message) {
  const Ref ref{to_enum(Fields::number_of(message, 1), Kind::pod),
                {std::string(Fields::bytes_of(message, 2)), std::string(Fields::bytes_of(message, 3))}};
  if (ref.kind == Kind::service) return {ref, get_service(message)};
  if (ref.kind == Kind::endpoint_slice) return {ref, get_slice(message)};
  return {ref, ref.kind == Kind::pod ? Object(get_pod(message)) : Namespace{}};
}

}  // namespace

std::string encode_state(const std::string& source, WallTime contact,
                         const std::function<void(const Visit&)>& for_each_object) {
  std::string file(header_size, '\0');
  pbf_writer body(file);
  put(body, 1, source);
  body.add_int64(2, whole_seconds(contact.time_since_epoch()));
  for_each_object([&](const Change& change) {
    pbf_writer out(body, 3);
    out.add_int64(1, static_cast<int>(change.ref.kind));
    put(out, 2, change.ref.key.space);
    put(out, 3, change.ref.key.name);
    if (const auto* service = std::get_if<Service>(&change.object)) put_service(out, *service);
    if (const auto* slice = std::get_if<EndpointSlice>(&change.object)) put_slice(out, *slice);
    if (const auto* pod = std::get_if<Pod>(&change.object)) put_pod(out, *pod);
  });
  file.replace(0, header_size,
               std::string(magic).append(version).append(checksum(std::string_view(file).substr(header_size))));
  return file;
}

State decode_state(std::string_view file) {
  if (file.size() < header_size || !file.starts_with(magic))
    throw std::runtime_error("it is damaged, or not a state file");
  if (file.substr(magic.size(), version.size()) != version) throw std::runtime_error("it is in a newer format");
  const std::string_view body = file.substr(header_size);
  if (!file.substr(0, header_size).ends_with(checksum(body)))
    throw std::runtime_error("it is damaged: its checksum is wrong");
  return decode_state_body(body);
}

State decode_state_body(std::string_view body) {
  State state;
  for (Fields field(body); field.next();) {
    if (field.is(1)) state.source = field.bytes();
    if (field.is(2)) state.contact = time_from_unix(field.number());
    if (field.is(3)) state.objects.push_back(get_object(field.bytes()));
  }
  return state;
}

}  // namespace rollcall::watch::saved
