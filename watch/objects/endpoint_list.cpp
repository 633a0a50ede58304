#include "watch/objects/endpoint_list.hpp"

#include <cstring>

namespace rollcall::watch {
namespace {

constexpr int is_ready = 1;
constexpr int is_ipv6 = 2;
constexpr int has_uid = 4;
constexpr int named_as_pod = 8;
constexpr int is_terminating = 16;
constexpr int has_locality = 32;

}  // namespace

UidDigest digest_uid(std::string_view uid) {
  if (uid.empty()) return 0;
  UidDigest digest = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : uid) digest = (digest ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return digest;
}

void EndpointList::push_back(const Endpoint& endpoint) {
  const auto append_text = [&](std::string_view text) {
    text = text.substr(0, 255);
    packed_ += static_cast<char>(text.size());
    packed_ += text;
  };
  const bool same_name = endpoint.hostname == endpoint.pod_name;
  packed_ +=
      static_cast<char>((endpoint.ready ? is_ready : 0) | (endpoint.address.is_v4() ? 0 : is_ipv6) |
                        (endpoint.pod_uid != 0 ? has_uid : 0) | (same_name ? named_as_pod : 0) |
                        (endpoint.terminating ? is_terminating : 0) | (endpoint.locality.empty() ? 0 : has_locality));
  packed_ += endpoint.address.bytes();
  if (endpoint.pod_uid != 0) packed_.append(reinterpret_cast<const char*>(&endpoint.pod_uid), sizeof(UidDigest));
  append_text(endpoint.hostname);
  if (!same_name) append_text(endpoint.pod_name);
  if (!endpoint.locality.empty()) append_text(endpoint.locality);
}

EndpointList::Iterator& EndpointList::Iterator::operator++() {
  ended_ = rest_.empty();
  if (ended_) return *this;
  const int flags = static_cast<uint8_t>(take(1)[0]);
  current_.ready = (flags & is_ready) != 0;
  current_.address = Address::from_bytes(take((flags & is_ipv6) != 0 ? 16 : 4));
  current_.terminating = (flags & is_terminating) != 0;
  current_.pod_uid = 0;
  if ((flags & has_uid) != 0) std::memcpy(&current_.pod_uid, take(sizeof(UidDigest)).data(), sizeof(UidDigest));
  current_.hostname = take_text();
  current_.pod_name = (flags & named_as_pod) != 0 ? current_.hostname : take_text();
  current_.locality = (flags & has_locality) != 0 ? take_text() : "";
  return *this;
}

std::string_view EndpointList::Iterator::take(size_t size) {
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::string_view EndpointList::Iterator::take_text() {
  return take(static_cast<uint8_t>(take(1)[0]));
}

}  // namespace rollcall::watch
