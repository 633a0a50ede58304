#pragma once

#include <cstdint>
#include <vector>

#include "base/net/address.hpp"

namespace rollcall::node {

/// Returns those of `addresses` for which iptables' raw table has a NOTRACK rule, in either its nftables or its legacy
/// backend. node-local-dns leaves such rules behind if it is killed, or run with -skipteardown. They never expire, so
/// they keep a Service's address from kube-proxy even when no node cache answers there.
std::vector<Address> find_leftover_rules(const std::vector<Address>& addresses);

}  // namespace rollcall::node
