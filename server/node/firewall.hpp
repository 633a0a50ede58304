#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "server/node/nftables.hpp"

namespace rollcall::node {

/// Notices a firewall that drops pods' DNS traffic, by counting packets before and after all other chains. That works
/// whatever the firewall is made with. A rule of ours that accepts the traffic could not help, since it does not
/// override a drop in another table.
///
/// One pod's NetworkPolicy can look just the same. So a drop only ever sends that protocol through kube-proxy for a
/// while, which costs the pod's neighbours no answer.
class FirewallWatch {
 public:
  /// Throws std::system_error.
  FirewallWatch(const std::vector<Address>& addresses, uint16_t dns_port);

  /// Describes what the firewall has just been found to drop, or gives "". To be called a few times a second.
  std::string check(Instant now);
  bool blocks(uint8_t protocol, Instant now) const { return now < suspensions_.at(protocol).until; }

 private:
  /// One protocol in one direction.
  struct Path {
    std::string name;
    uint32_t hook;
    uint8_t protocol;
    uint64_t passed = 0;
    /// How many packets had arrived when one last passed, and how many have been dropped since.
    uint64_t arrived_by_then = 0;
    uint64_t dropped = 0;
  };
  struct Suspension {
    Instant until;
    Duration length{};
  };

  std::string check(Path& path, Instant now);

  nftables::OwnedTable table_{"counters"};
  std::vector<Path> paths_;
  std::map<uint8_t, Suspension> suspensions_{{IPPROTO_UDP, {}}, {IPPROTO_TCP, {}}};
};

}  // namespace rollcall::node
