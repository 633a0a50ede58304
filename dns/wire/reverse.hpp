#pragma once

#include <optional>
#include <vector>

#include "base/net/address.hpp"
#include "dns/wire/name.hpp"

namespace rollcall::dns {

/// Whether `name` is within in-addr.arpa or ip6.arpa.
bool is_reverse(NameView name);

/// The addresses that a reverse name stands for: one for a whole name, more for a partial one. Allocates nothing.
std::optional<Subnet> subnet_of_reverse_name(NameView name);

/// The reverse zones that together cover `subnet`: several, if it ends inside a label.
std::vector<Name> reverse_zones(const Subnet& subnet);
Name reverse_name(const Address& address);

/// How many bits of an address each label of its reverse name spells.
inline unsigned bits_per_label(const Address& address) {
  return address.is_v4() ? 8 : 4;
}

}  // namespace rollcall::dns
