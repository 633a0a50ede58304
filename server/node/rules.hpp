#pragma once

#include "base/net/address.hpp"
#include "server/node/nftables.hpp"

namespace rollcall::node {

/// Exempts traffic to and from these addresses from connection tracking. kube-proxy redirects only what is tracked, so
/// this is also what takes the kube-dns address from it.
class UntrackedTraffic {
 public:
  /// Throws std::system_error, having installed nothing.
  UntrackedTraffic(const std::vector<Address>& addresses, uint16_t dns_port, uint16_t health_port);

 private:
  nftables::OwnedTable table_{"notrack"};
};

}  // namespace rollcall::node
