#include "cli/peers/own_name.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/net/sockets.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::peers {
namespace {

std::string read_hosts_file() {
  try {
    return read_byte_lines("/etc/hosts");
  } catch (const InputError&) {
    return "";
  }
}

}  // namespace

OwnName::OwnName(const std::string& given, const Environment& environment) {
  const std::string variable(environment.get("HOSTNAME"));
  host_ = to_lower(Peer{!given.empty() ? given : !variable.empty() ? variable : host_name()}.host());
  if (!given.empty()) return;

  // The kubelet starts the hosts file with this comment. It lists the host name under the Service only if that is the
  // pod's name in DNS.
  const std::string hosts = read_hosts_file();
  shares_node_addresses_ = hosts.starts_with("# Kubernetes-managed hosts file (host network)");
  const auto is_full_name = [&](std::string_view word) {
    return word.starts_with(host_ + ".") && word.find(".svc.") != std::string_view::npos;
  };
  is_known_ = !hosts.starts_with("# Kubernetes-managed") || std::ranges::any_of(split(hosts, " \t\n"), is_full_name);

  // The Job controller sets this variable, and names the pod JOB-INDEX.
  job_index_ = parse_integer<int>(environment.get("JOB_COMPLETION_INDEX"));
  if (job_index_) {
    const auto ordinal = watch::Ordinal::of(host_);
    is_known_ &= ordinal && ordinal->number == *job_index_;
  }
}

std::set<std::string> OwnName::hosts_with_own_address(const Membership& membership, const Discovery& discovery) const {
  std::set<std::string> hosts;
  if (shares_node_addresses_) return hosts;
  for (const InterfaceAddress& local : interface_addresses()) {
    for (const std::vector<Peer>* peers : {&membership.peers, &membership.outside_range}) {
      for (const Peer& peer : *peers) {
        if (std::ranges::count(peer.addresses, local.address) > 0) hosts.insert(peer.host());
      }
    }
    if (!membership.is_sample || local.address.is_loopback()) continue;
    if (const auto name = discovery.name_at(local.address, membership.service)) hosts.insert(Peer{*name}.host());
  }
  return hosts;
}

void OwnName::find_in(const Membership& membership, const std::string& set, const Discovery& discovery) {
  if (is_known_) return;
  std::set<std::string> hosts = hosts_with_own_address(membership, discovery);
  if (hosts.empty() && job_index_) {
    for (const std::string& job : set.empty() ? sets_among(membership.peers) : std::set{set})
      hosts.insert(fmt::format("{}-{}", job, *job_index_));
  }
  if (hosts.size() != 1) return;
  host_ = *hosts.begin();
  is_known_ = true;
}

}  // namespace rollcall::peers
