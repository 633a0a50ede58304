#include "watch/objects/endpoint_list.hpp"

#include <algorithm>
#include <cstring>

namespace rollcall::watch {
namespace {

constexpr int is_ready = 1;
constexpr int is_ipv6 = 2;
constexpr int has_uid = 4;
constexpr int named_as_pod = 8;
constexpr int is_terminating = 16;
constexpr int has_locality = 32;
constexpr int has_scope = 64;

}  // namespace

UidDigest digest_uid(std::string_view uid) {
  if (uid.empty()) return 0;
  UidDigest digest = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : uid) digest = (digest ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  return digest;
}

std::string scope_of_target(std::string_view kind, std::string_view ns, std::string_view slice_ns) {
  if (!kind.empty() && kind != "Pod") return std::string(kind).append("/").append(ns);
  return std::string(ns == slice_ns ? "" : ns);
}

void EndpointList::push_back(const Endpoint& endpoint) {
  // Remember the first name by its offset, since appending may reallocate the string.
  const std::string_view first_name = begin().first_name_.value_or(packed_);
  const auto model_offset = static_cast<size_t>(first_name.data() - packed_.data());
  const size_t model_size = first_name.size();

  const auto append_text = [&](std::string_view text) {
    packed_ += static_cast<char>(text.size());
    packed_ += text;
  };
  const auto append_name = [&](std::string_view name) {
    name = name.substr(0, max_name_size);
    const std::string_view model = std::string_view(packed_).substr(model_offset, model_size);
    const auto shared = static_cast<size_t>(std::ranges::mismatch(name, model).in1 - name.begin());
    packed_ += static_cast<char>(shared);
    append_text(name.substr(shared));
  };
  const bool same_name = endpoint.hostname == endpoint.pod_name;
  packed_ +=
      static_cast<char>((endpoint.ready ? is_ready : 0) | (endpoint.address.is_v4() ? 0 : is_ipv6) |
                        (endpoint.pod_uid != 0 ? has_uid : 0) | (same_name ? named_as_pod : 0) |
                        (endpoint.terminating ? is_terminating : 0) | (endpoint.locality.empty() ? 0 : has_locality) |
                        (endpoint.pod_scope.empty() ? 0 : has_scope));
  packed_ += endpoint.address.bytes();
  if (endpoint.pod_uid != 0) packed_.append(reinterpret_cast<const char*>(&endpoint.pod_uid), sizeof(UidDigest));
  append_name(endpoint.hostname);
  if (!same_name) append_name(endpoint.pod_name);
  if (!endpoint.locality.empty()) append_text(endpoint.locality.substr(0, max_name_size));
  if (!endpoint.pod_scope.empty()) append_text(endpoint.pod_scope.substr(0, max_name_size));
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
  current_.hostname = take_name(hostname_);
  current_.pod_name = (flags & named_as_pod) != 0 ? current_.hostname : take_name(pod_name_);
  if (!first_name_) first_name_ = current_.pod_name.empty() ? current_.hostname : current_.pod_name;
  current_.locality = (flags & has_locality) != 0 ? take_text() : "";
  current_.pod_scope = (flags & has_scope) != 0 ? take_text() : "";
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

std::string_view EndpointList::Iterator::take_name(NameBuffer& buffer) {
  const size_t shared = static_cast<uint8_t>(take(1)[0]);
  const std::string_view rest = take_text();
  if (shared == 0) return rest;
  first_name_->copy(buffer.data(), shared);
  return {buffer.data(), shared + rest.copy(buffer.data() + shared, rest.size())};
}

}  // namespace rollcall::watch
