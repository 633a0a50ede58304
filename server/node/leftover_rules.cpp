#include "server/node/leftover_rules.hpp"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

// The libc headers must come first. The kernel's headers skip what they have defined, but not the other way round.
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string>

#include <linux/netfilter/nf_tables_compat.h>
#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netfilter_ipv6/ip6_tables.h>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "server/node/nftables.hpp"

namespace rollcall::node {
namespace {

/// Asking the kernel for a legacy table creates it, after which iptables-nft warns of it in every listing.
bool has_legacy_raw_table(bool is_v4) try {
  return read_file(is_v4 ? "/proc/net/ip_tables_names" : "/proc/net/ip6_tables_names").find("raw\n") !=
         std::string::npos;
} catch (const InputError&) {
  // Only root may read that list. The module is loaded only once somebody has used the table.
  return ::access(is_v4 ? "/sys/module/iptable_raw" : "/sys/module/ip6table_raw", F_OK) == 0;
}

/// Returns the legacy raw table's rules in the kernel's format, or "". The two families differ only in a rule's layout.
std::string read_legacy_raw_table(bool is_v4) {
  static_assert(sizeof(ipt_getinfo) == sizeof(ip6t_getinfo) && sizeof(ipt_get_entries) == sizeof(ip6t_get_entries));
  if (!has_legacy_raw_table(is_v4)) return "";
  const FileDescriptor socket(::socket(is_v4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int level = is_v4 ? SOL_IP : SOL_IPV6;
  constexpr std::string_view name = "raw";
  ipt_getinfo info{};
  name.copy(info.name, name.size());
  socklen_t size = sizeof info;
  if (::getsockopt(socket.get(), level, IPT_SO_GET_INFO, &info, &size) != 0) return "";

  std::string request(sizeof(ipt_get_entries) + info.size, '\0');
  name.copy(request.data(), name.size());
  std::memcpy(&request[offsetof(ipt_get_entries, size)], &info.size, sizeof info.size);
  size = static_cast<socklen_t>(request.size());
  if (::getsockopt(socket.get(), level, IPT_SO_GET_ENTRIES, request.data(), &size) != 0) return "";
  return request.substr(sizeof(ipt_get_entries));
}

/// Where the fields lie in one family's legacy rules.
struct LegacyLayout {
  size_t destination;
  /// These two hold 16-bit offsets from the start of the rule.
  size_t target_offset;
  size_t next_offset;
};

/// node-local-dns writes `-j NOTRACK`, which iptables turns into `-j CT --notrack` on any recent kernel.
bool is_notrack_target(std::string_view name, std::string_view options) {
  constexpr uint16_t notrack_flags = 1 | 2;  // XT_CT_NOTRACK and XT_CT_NOTRACK_ALIAS.
  uint16_t flags = 0;
  options.copy(reinterpret_cast<char*>(&flags), sizeof flags);
  name = name.substr(0, name.find('\0'));
  return name == "NOTRACK" || (name == "CT" && (flags & notrack_flags) != 0);
}

bool has_legacy_rule(const Address& address) {
  constexpr LegacyLayout v4{offsetof(ipt_ip, dst), offsetof(ipt_entry, target_offset),
                            offsetof(ipt_entry, next_offset)};
  constexpr LegacyLayout v6{offsetof(ip6t_ip6, dst), offsetof(ip6t_entry, target_offset),
                            offsetof(ip6t_entry, next_offset)};
  const LegacyLayout layout = address.is_v4() ? v4 : v6;
  const std::string table = read_legacy_raw_table(address.is_v4());
  for (std::string_view rules = table; rules.size() >= layout.next_offset + sizeof(uint16_t);) {
    uint16_t target = 0;
    uint16_t next = 0;
    std::memcpy(&target, &rules[layout.target_offset], sizeof target);
    std::memcpy(&next, &rules[layout.next_offset], sizeof next);
    if (next > rules.size() || target + sizeof(xt_entry_target) > next) return false;
    if (rules.substr(layout.destination).starts_with(address.bytes()) &&
        is_notrack_target(rules.substr(target + sizeof(uint16_t)), rules.substr(target + sizeof(xt_entry_target))))
      return true;
    rules.remove_prefix(next);
  }
  return false;
}

bool has_nftables_rule(const Address& address) {
  using netlink::find_attribute;
  const auto is_address = [&](const nftables::Expression& each) {
    return each.name == "cmp" &&
           find_attribute(find_attribute(each.data, NFTA_CMP_DATA), NFTA_DATA_VALUE) == address.bytes();
  };
  const auto is_notrack = [](const nftables::Expression& each) {
    return each.name == "notrack" ||
           (each.name == "target" && is_notrack_target(find_attribute(each.data, NFTA_TARGET_NAME),
                                                       find_attribute(each.data, NFTA_TARGET_INFO)));
  };
  return std::ranges::any_of(nftables::read_rules(address.is_v4() ? NFPROTO_IPV4 : NFPROTO_IPV6, "raw"),
                             [&](const std::vector<nftables::Expression>& rule) {
                               return std::ranges::any_of(rule, is_address) && std::ranges::any_of(rule, is_notrack);
                             });
}

}  // namespace

std::vector<Address> find_leftover_rules(const std::vector<Address>& addresses) {
  std::vector<Address> found;
  for (const Address& address : addresses) {
    if (has_nftables_rule(address) || has_legacy_rule(address)) found.push_back(address);
  }
  return found;
}

}  // namespace rollcall::node
