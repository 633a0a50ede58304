#include "server/node/firewall.hpp"

#include <algorithm>
#include <system_error>

#include <fmt/core.h>

#include "base/text.hpp"

namespace rollcall::node {
namespace {

constexpr int before_all_chains = -1'000'000;
constexpr int after_all_chains = 1'000'000;
constexpr uint32_t loopback_interface = 1;
/// A NetworkPolicy may rightly drop one pod's queries. So a few drops prove nothing, unless the policy of a chain is to
/// drop and no packet has ever passed.
constexpr uint64_t drops_for_proof = 16;
/// Each new try behind a firewall that still drops loses some queries, so the suspensions get longer.
constexpr Duration first_suspension = 1min;
constexpr Duration longest_suspension = 1h;

}  // namespace

FirewallWatch::FirewallWatch(const std::vector<Address>& addresses, uint16_t dns_port) {
  const auto add_path = [&](const std::string& name, uint32_t hook, uint8_t protocol) {
    const bool is_input = hook == NF_INET_LOCAL_IN;
    // Firewalls let loopback through, so it says nothing about pods.
    const std::string is_remote =
        nftables::meta_is(is_input ? NFT_META_IIF : NFT_META_OIF, netlink::bytes_of(loopback_interface), NFT_CMP_NEQ);
    for (const auto& [chain, priority] :
         {std::pair{name + "-arrived", before_all_chains}, {name + "-passed", after_all_chains}}) {
      table_.add_chain(chain, hook, priority);
      const std::string count = table_.add_counter(chain);
      for (const Address& address : addresses)
        table_.add_rule(chain, nftables::match(is_input ? nftables::End::destination : nftables::End::source,
                                               {address, dns_port}, protocol) +
                                   is_remote + count);
    }
    paths_.push_back({name, hook, protocol});
  };
  add_path("udp-input", NF_INET_LOCAL_IN, IPPROTO_UDP);
  add_path("tcp-input", NF_INET_LOCAL_IN, IPPROTO_TCP);
  add_path("udp-output", NF_INET_LOCAL_OUT, IPPROTO_UDP);
  add_path("tcp-output", NF_INET_LOCAL_OUT, IPPROTO_TCP);
  if (const int error = table_.install(); error != 0)
    throw std::system_error(error, std::generic_category(), "cannot install the nftables counters");
}

std::string FirewallWatch::check(Instant now) {
  for (Path& path : paths_) {
    if (std::string fault = check(path, now); !fault.empty()) return fault;
  }
  return "";
}

std::string FirewallWatch::check(Path& path, Instant now) {
  // In this order, a packet that is on its way does not look dropped.
  const auto arrived = table_.packets_in(path.name + "-arrived");
  const auto passed = table_.packets_in(path.name + "-passed");
  if (!arrived || !passed) return "";
  if (std::exchange(path.passed, *passed) != *passed || blocks(path.protocol, now)) {
    path.arrived_by_then = *arrived;
    path.dropped = 0;
    return "";
  }
  const uint64_t dropped = *arrived - path.arrived_by_then;
  if (std::exchange(path.dropped, dropped) == dropped) return "";
  const bool has_ever_passed = *passed > 0;
  if (has_ever_passed && dropped < drops_for_proof) return "";
  const std::string chain = table_.find_dropping_chain(path.hook);
  if (chain.empty() && (has_ever_passed || dropped < drops_for_proof)) return "";

  Suspension& suspension = suspensions_.at(path.protocol);
  const bool is_relapse = now < suspension.until + longest_suspension;
  suspension.length =
      std::clamp<Duration>(is_relapse ? 2 * suspension.length : 0s, first_suspension, longest_suspension);
  suspension.until = now + suspension.length;
  return fmt::format(
      "pods' DNS packets are dropped on this node ({}){}, so for {} that protocol goes through kube-proxy. Unless a "
      "NetworkPolicy is the cause, have the node's firewall accept the DNS port, UDP and TCP, to the -localip "
      "addresses in its input chain, and from them in its output chain",
      path.name, chain.empty() ? "" : ", perhaps by the policy of " + printable(chain),
      format_duration(suspension.length));
}

}  // namespace rollcall::node
