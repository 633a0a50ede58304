#include "base/net/address.hpp"

#include <arpa/inet.h>
#include <net/if.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include <fmt/compile.h>

#include "base/net/sockets.hpp"
#include "base/text.hpp"

namespace rollcall {
namespace {

/// Returns 0 if `zone` can be neither an interface's index nor its name. A file that was written for another machine
/// is still valid here, so the interface need not exist.
uint32_t scope_of(const std::string& zone) {
  if (const auto index = parse_integer<uint32_t>(zone)) return *index;
  if (const uint32_t index = ::if_nametoindex(zone.c_str()); index != 0) return index;
  const bool is_name = std::ranges::all_of(
      zone, [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_'; });
  return is_name && !zone.empty() && zone.size() < IF_NAMESIZE ? unknown_scope : 0;
}

}  // namespace

Address Address::any_v6() {
  Address result;
  result.size_ = 16;
  return result;
}

std::optional<Address> Address::parse(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
  std::copy(text.begin(), text.end(), terminated.begin());

  Address result = text.find(':') == std::string_view::npos ? Address() : any_v6();
  if (inet_pton(result.is_v4() ? AF_INET : AF_INET6, terminated.data(), result.bytes_.data()) != 1) return std::nullopt;
  return result;
}

Address Address::from_bytes(std::string_view bytes) {
  Address result;
  if (bytes.size() == 4) {
    std::memcpy(result.bytes_.data(), bytes.data(), 4);
  } else {
    result.size_ = 16;
    std::memcpy(result.bytes_.data(), bytes.data(), 16);
  }
  return result;
}

bool Address::is_loopback() const {
  return is_v4() ? bytes_[0] == 127 : bytes_ == decltype(bytes_){0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
}

Address Address::unmapped() const {
  constexpr std::string_view mapped_prefix("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  return bytes().starts_with(mapped_prefix) ? from_bytes(bytes().substr(mapped_prefix.size())) : *this;
}

std::string Address::to_string() const {
  // This is several times faster than inet_ntop.
  if (is_v4()) return fmt::format(FMT_COMPILE("{}.{}.{}.{}"), bytes_[0], bytes_[1], bytes_[2], bytes_[3]);
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
  return text.data();
}

std::string to_dashed(const Address& address) {
  std::string label = address.to_string();
  std::replace_if(
      label.begin(), label.end(), [](char c) { return c == '.' || c == ':'; }, '-');
  if (label.ends_with('-')) label += '0';  // A host name cannot end in a dash.
  return label;
}

std::optional<SocketAddress> SocketAddress::parse(std::string_view text, uint16_t default_port) {
  if (const size_t percent = text.find('%'); percent != std::string_view::npos) {
    const size_t end = std::min(text.find(']', percent), text.size());
    const std::string zone(text.substr(percent + 1, end - percent - 1));
    if (text.find('%', end) != std::string_view::npos) return std::nullopt;
    auto scoped = parse(std::string(text).erase(percent, end - percent), default_port);
    if (!scoped || scoped->address.is_v4()) return std::nullopt;
    scoped->scope = scope_of(zone);
    return scoped->scope != 0 ? scoped : std::nullopt;
  }
  if (const auto bare = Address::parse(text)) return SocketAddress{bare->unmapped(), default_port};

  std::optional<uint16_t> port = default_port;
  if (!text.ends_with(']')) {
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos) return std::nullopt;
    port = parse_integer<uint16_t>(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const auto address = text.empty() ? Address::any_v6() : Address::parse(text);
  if (!address || !port || *port == 0) return std::nullopt;
  return SocketAddress{address->unmapped(), *port};
}

std::string SocketAddress::to_string() const {
  const std::string zone = scope == 0 ? "" : scope == unknown_scope ? "%unknown" : "%" + std::to_string(scope);
  const std::string host = address.is_v4() ? address.to_string() : "[" + address.to_string() + zone + "]";
  return host + ":" + std::to_string(port);
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const auto address = Address::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  const unsigned most = address->is_v4() ? 32 : 128;
  const auto bits = slash == std::string_view::npos ? most : parse_integer<unsigned>(text.substr(slash + 1));
  if (!bits || *bits > most) return std::nullopt;
  constexpr unsigned mapped_prefix_bits = 96;
  if (address->unmapped() != *address && *bits >= mapped_prefix_bits)
    return Subnet{address->unmapped(), *bits - mapped_prefix_bits};
  return Subnet{*address, *bits};
}

bool Subnet::contains(const Address& other) const {
  const std::string_view ours = address.bytes();
  const std::string_view theirs = other.bytes();
  const size_t whole = bits / 8;
  if (ours.size() != theirs.size() || ours.substr(0, whole) != theirs.substr(0, whole)) return false;
  return bits % 8 == 0 || static_cast<uint8_t>(ours[whole] ^ theirs[whole]) >> (8 - bits % 8) == 0;
}

}  // namespace rollcall
