#pragma once

#include <map>
#include <vector>

#include "base/address.hpp"
#include "dns/wire/name.hpp"

namespace rollcall::dns {

/// The entries of a hosts file.
class HostsTable {
 public:
  /// Returns false if the line is neither blank nor an address followed by names.
  bool add_line(std::string_view line);

  /// Null if there are none.
  const std::vector<Address>* addresses_of(NameView name) const;
  const std::vector<Name>* names_of(const Address& address) const;

 private:
  std::map<std::string, std::vector<Address>, std::less<>> addresses_;
  std::map<Address, std::vector<Name>> names_;
};

}  // namespace rollcall::dns
