#include "server/node/device.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>

#include <system_error>

namespace rollcall::node {
namespace {

using namespace netlink;

/// A device outlives the process that created it, so its alias tells a later process that Rollcall did.
constexpr const char* own_alias = "rollcall";

std::string link_named(const std::string& name, unsigned flags = 0) {
  return bytes_of(ifinfomsg{.ifi_flags = flags, .ifi_change = flags}) + text_attribute(IFLA_IFNAME, name);
}

void throw_unless_done(int error, const std::string& action) {
  if (error == 0 || error == EEXIST) return;
  throw std::system_error(error, std::generic_category(), action + (error == EPERM ? " without NET_ADMIN" : ""));
}

}  // namespace

Device::Device(std::string name) : name_(std::move(name)), socket_(NETLINK_ROUTE) {}

std::string Device::describe() const {
  const Socket::Result result = socket_.send({{RTM_GETLINK, 0, link_named(name_)}});
  return result.payloads.empty() ? "" : result.payloads.front();
}

void Device::create() const {
  const std::string link = link_named(name_, IFF_UP) + nested(IFLA_LINKINFO, text_attribute(IFLA_INFO_KIND, "dummy"));
  const int error = socket_.send({{RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, link}}).error;
  const char* hint = error == EOPNOTSUPP ? " (load the kernel's dummy module, or make a device of that name)" : "";
  throw_unless_done(error, "cannot create the dummy device " + name_ + hint);
  if (error == 0) socket_.send({{RTM_SETLINK, 0, link_named(name_) + attribute(IFLA_IFALIAS, own_alias)}});
}

std::string Device::address_message(const Address& address) const {
  // Without NODAD an IPv6 address cannot be bound for its first second.
  const ifaddrmsg header{.ifa_family = static_cast<uint8_t>(address.is_v4() ? AF_INET : AF_INET6),
                         .ifa_prefixlen = static_cast<uint8_t>(8 * address.bytes().size()),
                         .ifa_flags = IFA_F_NODAD,
                         .ifa_index = ::if_nametoindex(name_.c_str())};
  return bytes_of(header) + attribute(IFA_LOCAL, address.bytes()) + attribute(IFA_ADDRESS, address.bytes());
}

bool Device::add_address(const Address& address) const {
  const int error = socket_.send({{RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, address_message(address)}}).error;
  throw_unless_done(error, "cannot add " + address.to_string() + " to " + name_);
  return error == 0;
}

void Device::remove_address(const Address& address) const {
  socket_.send({{RTM_DELADDR, 0, address_message(address)}});
}

void Device::remove_if_ours() const {
  const std::string link = describe();
  if (link.size() < sizeof(ifinfomsg)) return;
  if (find_attribute(std::string_view(link).substr(sizeof(ifinfomsg)), IFLA_IFALIAS) == std::string(own_alias) + '\0')
    socket_.send({{RTM_DELLINK, 0, link_named(name_)}});
}

}  // namespace rollcall::node
