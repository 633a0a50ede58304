#include "server/node/rules.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/net/sockets.hpp"

namespace rollcall::node {
namespace {

/// This is the priority of iptables' raw table, which comes before connection tracking.
constexpr int raw_priority = -300;

/// The first set holds the protocols that the rules apply to. The second holds one element while the process responds.
constexpr const char* leased_set = "leased";
constexpr const char* alive_set = "alive";
constexpr uint8_t alive_element = IPPROTO_RAW;

void install(nftables::OwnedTable& table) {
  if (const int error = table.install(); error != 0)
    throw std::system_error(error, std::generic_category(),
                            "cannot install the nftables rules, which need NET_ADMIN and Linux 5.12");
}

}  // namespace

NotrackRules::NotrackRules(const std::vector<Address>& addresses, uint16_t dns_port, uint16_t health_port) {
  using nftables::End;
  using nftables::match;
  table_.add_chain("prerouting", NF_INET_PRE_ROUTING, raw_priority);
  table_.add_chain("output", NF_INET_LOCAL_OUT, raw_priority);
  table_.add_chain("postrouting", NF_INET_POST_ROUTING, raw_priority);
  for (const char* set : {leased_set, alive_set}) table_.add_protocol_set(set, lease);
  add_heartbeat(alive_set, alive_element);

  const std::string notrack = nftables::expression("notrack");
  const std::string notrack_if_leased = nftables::protocol_is_in(leased_set) + notrack;
  const std::string priority = netlink::bytes_of(bypass_priority);
  for (const uint8_t protocol : protocols) {
    add_heartbeat(leased_set, protocol);
    for (const Address& address : addresses) {
      const std::string is_query = match(End::destination, {address, dns_port}, protocol);
      table_.add_rule("prerouting", is_query + notrack_if_leased);
      // Pods on the host's network ask from here.
      table_.add_rule("output",
                      is_query + nftables::meta_is(NFT_META_PRIORITY, priority, NFT_CMP_NEQ) + notrack_if_leased);
      table_.add_rule("output", match(End::source, {address, dns_port}, protocol) + notrack_if_leased);
      table_.add_rule("postrouting", is_query + nftables::meta_is(NFT_META_PRIORITY, priority) + nftables::drop());
    }
  }
  for (const Address& address : addresses) {
    for (const End end : {End::source, End::destination})
      table_.add_rule("output", match(end, {address, health_port}, IPPROTO_TCP) + notrack);
  }
  install(table_);
}

void NotrackRules::add_heartbeat(const std::string& set, uint8_t element) {
  const SocketAddress loopback{Address::parse("127.0.0.1").value()};
  const FileDescriptor& socket = heartbeats_[element] = bind_socket(SOCK_DGRAM, loopback, PortSharing::exclusive);
  table_.add_rule("output", nftables::match(nftables::End::source, local_address(socket.get()), IPPROTO_UDP) +
                                nftables::renew_in(set, element) + nftables::expression("notrack"));
}

void NotrackRules::renew(const std::set<uint8_t>& leased_protocols) {
  if (!std::ranges::includes(leased_protocols, std::exchange(leased_protocols_, leased_protocols)))
    table_.flush_set(leased_set);
  send_heartbeat(alive_element);
  for (const uint8_t protocol : leased_protocols) send_heartbeat(protocol);
}

bool NotrackRules::has_hung_sibling() const {
  return table_.is_empty_in_a_sibling(alive_set);
}

void NotrackRules::send_heartbeat(uint8_t element) const {
  const int socket = heartbeats_.at(element).get();
  const NativeAddress self = to_native(local_address(socket));
  // The rule has done its work once the packet has left, so the result of neither call matters.
  ::sendto(socket, nullptr, 0, 0, &self.any, self.size());
  ::recv(socket, nullptr, 0, 0);
}

UntrackedReplies::UntrackedReplies(const std::vector<Address>& addresses, uint16_t dns_port) {
  table_.add_chain("output", NF_INET_LOCAL_OUT, raw_priority);
  for (const Address& address : addresses) {
    table_.add_rule("output", nftables::match(nftables::End::source, {address, dns_port}, IPPROTO_UDP) +
                                  nftables::expression("notrack"));
  }
  install(table_);
}

}  // namespace rollcall::node
