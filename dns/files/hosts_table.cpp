#include "dns/files/hosts_table.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall::dns {

bool HostsTable::add_line(std::string_view line) {
  const auto words = split(line.substr(0, line.find('#')), " \t");
  if (words.empty()) return true;
  const auto address = Address::parse(words[0].substr(0, words[0].find('%')));
  if (!address || words.size() == 1) return false;

  for (size_t i = 1; i < words.size(); ++i) {
    const auto name = Name::parse(words[i]);
    if (!name) return false;
    auto& addresses = addresses_[std::string(name->view().wire())];
    if (std::find(addresses.begin(), addresses.end(), *address) != addresses.end()) continue;
    addresses.push_back(*address);
    names_[*address].push_back(*name);
  }
  return true;
}

const std::vector<Address>* HostsTable::addresses_of(NameView name) const {
  const auto found = addresses_.find(name.wire());
  return found == addresses_.end() ? nullptr : &found->second;
}

const std::vector<Name>* HostsTable::names_of(const Address& address) const {
  const auto found = names_.find(address);
  return found == names_.end() ? nullptr : &found->second;
}

}  // namespace rollcall::dns
