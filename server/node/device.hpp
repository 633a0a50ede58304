#pragma once

#include "base/net/address.hpp"
#include "server/node/netlink.hpp"

namespace rollcall::node {

/// The network device that holds a node's DNS addresses.
class Device {
 public:
  explicit Device(std::string name);

  bool exists() const { return !describe().empty(); }
  /// Creates it as a dummy device. This and the following functions throw std::system_error.
  void create() const;
  /// Returns false if it was there already.
  bool add_address(const Address& address) const;

  void remove_address(const Address& address) const;
  /// Does nothing to a device that another program created.
  void remove_if_ours() const;

 private:
  /// Its header and attributes, or nothing if there is no such device.
  std::string describe() const;
  std::string address_message(const Address& address) const;

  std::string name_;
  netlink::Socket socket_;
};

}  // namespace rollcall::node
