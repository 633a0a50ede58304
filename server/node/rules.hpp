#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "base/net/address.hpp"
#include "base/time.hpp"
#include "server/node/nftables.hpp"

namespace rollcall::node {

/// The nftables rules that exempt DNS traffic to and from the node cache's addresses from connection tracking.
/// kube-proxy redirects only tracked traffic, so these rules are also what takes a Service's address from it.
///
/// The rules apply only for a short time after each renew(). So the kernel gives the traffic back by itself if this
/// process hangs.
class NotrackRules {
 public:
  static constexpr std::array<uint8_t, 2> protocols{IPPROTO_UDP, IPPROTO_TCP};
  static constexpr Duration lease = 2s;
  /// A packet with this SO_PRIORITY is left to kube-proxy, and is dropped if kube-proxy does not redirect it. A packet
  /// mark would do too, but network plugins route by those.
  static constexpr int bypass_priority = 0x7263'0053;

  /// Throws std::system_error, having installed nothing.
  NotrackRules(const std::vector<Address>& addresses, uint16_t dns_port, uint16_t health_port);

  /// Shows that this process is responsive, and renews the lease of these protocols. Any other's lease ends at once.
  void renew(const std::set<uint8_t>& leased_protocols);
  /// Whether another node cache on this node has stopped calling renew(). During an upgrade two of them share their
  /// ports, so one that hangs loses half of the queries that the other's rules draw in.
  bool has_hung_sibling() const;

 private:
  void add_heartbeat(const std::string& set, uint8_t element);
  void send_heartbeat(uint8_t element) const;

  nftables::OwnedTable table_{"notrack"};
  /// A rule renews a set's element when that element's socket sends a packet. A netlink request would change the
  /// generation of the whole ruleset each time, which makes kube-proxy's and other programs' iptables transactions
  /// start over.
  std::map<uint8_t, FileDescriptor> heartbeats_;
  std::set<uint8_t> leased_protocols_;
};

/// Exempts the node cache's UDP replies from connection tracking, even after it has given the traffic back.
///
/// A tracked reply to an untracked query looks like a new connection. The client's next queries from that port would
/// belong to it, and so would never be redirected by kube-proxy.
class UntrackedReplies {
 public:
  /// Throws std::system_error, having installed nothing.
  UntrackedReplies(const std::vector<Address>& addresses, uint16_t dns_port);

 private:
  nftables::OwnedTable table_{"replies"};
};

}  // namespace rollcall::node
