#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/net/address.hpp"
#include "dns/wire/protocol.hpp"

namespace rollcall::dns {

/// The entries of a hosts file.
class HostsTable {
 public:
  /// Returns false if the line is neither blank nor an address followed by names.
  bool add_line(std::string_view line);

  /// `type` must be A or AAAA. As in CoreDNS, the `*` in `*.example` matches exactly one label.
  std::span<const Address> addresses_of(NameView name, Type type) const;
  /// Returns null if the address has no names.
  const std::vector<Name>* names_of(const Address& address) const;
  /// Returns the number of name and address pairs.
  size_t size() const { return size_; }

 private:
  void add(const Name& name, const Address& address);

  std::map<std::string, std::vector<Address>, std::less<>> ipv4_;
  std::map<std::string, std::vector<Address>, std::less<>> ipv6_;
  std::map<Address, std::vector<Name>> names_;
  std::map<Address, std::vector<Name>> wildcards_;
  size_t size_ = 0;
};

}  // namespace rollcall::dns
