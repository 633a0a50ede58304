#include "dns/wire/reverse.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace rollcall::dns {
namespace {

constexpr NameView v4_root(std::string_view("\7in-addr\4arpa\0", 14));
constexpr NameView v6_root(std::string_view("\3ip6\4arpa\0", 10));

/// Returns the octet of an IPv4 address, or the nibble of an IPv6 address, at `index`.
unsigned digit_of(const Address& address, unsigned index) {
  if (address.is_v4()) return static_cast<uint8_t>(address.bytes()[index]);
  const unsigned byte = static_cast<uint8_t>(address.bytes()[index / 2]);
  return index % 2 == 0 ? byte >> 4 : byte & 0xf;
}

}  // namespace

bool is_reverse(NameView name) {
  // Checking the suffix first avoids walking the labels of nearly every forward name.
  return name.wire().ends_with(v6_root.parent().wire()) && (name.is_within(v4_root) || name.is_within(v6_root));
}

std::optional<Subnet> subnet_of_reverse_name(NameView name) {
  const bool v4 = name.is_within(v4_root);
  if (!v4 && !name.is_within(v6_root)) return std::nullopt;

  std::array<uint8_t, 32> digits{};
  unsigned count = 0;
  for (; name.size() > (v4 ? v4_root : v6_root).size(); name = name.parent()) {
    const std::string_view label = name.first_label();
    const auto digit = parse_integer<uint8_t>(label, v4 ? 10 : 16);
    const bool canonical = label.size() == 1 || (v4 && label[0] != '0');
    if (!digit || !canonical || count == (v4 ? 4 : 32)) return std::nullopt;
    digits[count++] = *digit;
  }

  std::array<char, 16> bytes{};
  for (unsigned i = 0; i < count; ++i) {
    const int digit = digits[count - 1 - i];
    char& byte = bytes[v4 ? i : i / 2];
    byte = static_cast<char>(byte | (v4 || i % 2 == 1 ? digit : digit << 4));
  }
  return Subnet{Address::from_bytes({bytes.data(), v4 ? 4U : 16U}), count * (v4 ? 8 : 4)};
}

std::vector<Name> reverse_zones(const Subnet& subnet) {
  const bool v4 = subnet.address.is_v4();
  const unsigned width = bits_per_label(subnet.address);
  const unsigned labels = (subnet.bits + width - 1) / width;
  const unsigned spread = 1U << (labels * width - subnet.bits);

  std::vector<Name> zones;
  for (unsigned offset = 0; offset < spread; ++offset) {
    NameBuffer name;
    for (unsigned i = labels; i-- > 0;) {
      unsigned digit = digit_of(subnet.address, i);
      if (i == labels - 1) digit = digit / spread * spread + offset;
      name.add_label(v4 ? std::to_string(digit) : fmt::format("{:x}", digit));
    }
    name.end_with(v4 ? v4_root : v6_root);
    zones.emplace_back(name.view());
  }
  return zones;
}

Name reverse_name(const Address& address) {
  return reverse_zones({address, address.is_v4() ? 32U : 128U}).front();
}

}  // namespace rollcall::dns
