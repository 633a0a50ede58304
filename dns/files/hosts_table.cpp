#include "dns/files/hosts_table.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall::dns {

bool HostsTable::add_line(std::string_view line) {
  const auto words = split(line.substr(0, line.find('#')), " \t");
  if (words.empty()) return true;
  const auto address = Address::parse(words[0].substr(0, words[0].find('%')));
  if (!address || words.size() == 1) return false;

  bool all_valid = true;
  for (size_t i = 1; i < words.size(); ++i) {
    const auto name = Name::parse(words[i]);
    all_valid &= name.has_value();
    if (name) add(*name, address->unmapped());
  }
  return all_valid;
}

void HostsTable::add(const Name& name, const Address& address) {
  auto& addresses = (address.is_v4() ? ipv4_ : ipv6_)[std::string(name.view().wire())];
  std::vector<Name>& names = (name.view().is_root() || name.view().first_label() != "*" ? names_ : wildcards_)[address];
  // A duplicate appears in both lists, so we search the shorter. Either list can be very long.
  if (addresses.size() < names.size() ? std::ranges::count(addresses, address) > 0
                                      : std::ranges::count(names, name) > 0)
    return;
  addresses.push_back(address);
  names.push_back(name);
  ++size_;
}

std::span<const Address> HostsTable::addresses_of(NameView name, Type type) const {
  const auto& table = type == Type::a ? ipv4_ : ipv6_;
  auto found = table.find(name.wire());
  if (NameBuffer wildcard;
      found == table.end() && !name.is_root() && wildcard.add_label("*") && wildcard.end_with(name.parent()))
    found = table.find(wildcard.view().wire());
  return found == table.end() ? std::span<const Address>() : found->second;
}

const std::vector<Name>* HostsTable::names_of(const Address& address) const {
  const auto found = names_.find(address);
  return found == names_.end() ? nullptr : &found->second;
}

}  // namespace rollcall::dns
