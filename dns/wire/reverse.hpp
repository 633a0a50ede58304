#pragma once

#include <optional>
#include <vector>

#include "base/net/address.hpp"
#include "dns/wire/name.hpp"

namespace rollcall::dns {

/// Whether `name` is within in-addr.arpa or ip6.arpa.
bool is_reverse(NameView name);

/// Returns the addresses that a reverse name covers: one for a complete name, and a larger subnet for a partial name.
/// It does not allocate.
std::optional<Subnet> subnet_of_reverse_name(NameView name);

/// Returns the reverse zones that together cover `subnet`. There are several if the prefix does not end at a label
/// boundary.
std::vector<Name> reverse_zones(const Subnet& subnet);
Name reverse_name(const Address& address);

/// Returns how many bits of the address each label of its reverse name represents.
inline unsigned bits_per_label(const Address& address) {
  return address.is_v4() ? 8 : 4;
}

}  // namespace rollcall::dns
