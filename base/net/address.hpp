#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rollcall {

/// An IPv4 or IPv6 address. It takes only 17 unaligned bytes, fewer than Asio's, because a cluster has very many
/// addresses.
class Address {
 public:
  /// Makes 0.0.0.0.
  Address() = default;
  static Address any_v6();
  /// Allocates nothing.
  static std::optional<Address> parse(std::string_view text);
  /// `bytes` are 4 or 16 bytes in network order.
  static Address from_bytes(std::string_view bytes);

  bool is_v4() const { return size_ == 4; }
  bool is_unspecified() const { return bytes_ == decltype(bytes_){}; }
  bool is_loopback() const;
  /// Turns ::ffff:1.2.3.4, which is how a dual-stack socket reports an IPv4 peer, into 1.2.3.4.
  Address unmapped() const;
  std::string_view bytes() const { return {reinterpret_cast<const char*>(bytes_.data()), size_}; }
  std::string to_string() const;

  friend auto operator<=>(const Address&, const Address&) = default;

 private:
  uint8_t size_ = 4;
  std::array<uint8_t, 16> bytes_{};
};

/// Returns the address to listen on. As in Go, 0.0.0.0 means all IPv4 and IPv6 addresses.
inline Address dual_stack(const Address& address) {
  return address.is_unspecified() ? Address::any_v6() : address;
}

/// Formats an address as a DNS label, such as `10-1-2-3` or `fd00--5`.
std::string to_dashed(const Address& address);

struct SocketAddress {
  Address address;
  uint16_t port = 0;
  /// The interface's index, for a link-local IPv6 address (RFC 4007).
  uint32_t scope = 0;

  /// Reads `1.2.3.4`, `1.2.3.4:53`, `::1`, `[::1]:53`, `fe80::1%eth0`, and `:53` for every address.
  /// As in Go, `::ffff:1.2.3.4` is an IPv4 address, here and in a Subnet.
  static std::optional<SocketAddress> parse(std::string_view text, uint16_t default_port);
  std::string to_string() const;

  friend auto operator<=>(const SocketAddress&, const SocketAddress&) = default;
};

struct Subnet {
  Address address;
  unsigned bits = 0;

  /// Reads CIDR notation. An address without a prefix length is a subnet of just that address.
  static std::optional<Subnet> parse(std::string_view text);
  bool contains(const Address& other) const;
  bool is_single() const { return bits == address.bytes().size() * 8; }
  std::string to_string() const { return address.to_string() + "/" + std::to_string(bits); }

  friend bool operator==(const Subnet&, const Subnet&) = default;
};

}  // namespace rollcall
