#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>
#include <vector>

#include "base/net/address.hpp"
#include "base/os/file_descriptor.hpp"

namespace rollcall {

/// A socket address as the kernel takes it.
union NativeAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;

  socklen_t size() const { return any.sa_family == AF_INET ? sizeof v4 : sizeof v6; }
};

NativeAddress to_native(const SocketAddress& address);
SocketAddress from_native(const NativeAddress& native);

/// Whether other sockets may bind the same port, for the kernel to spread traffic over them.
enum class PortSharing { exclusive, shared };

/// A non-blocking socket of `type`, bound, and listening if it is a stream.
/// `[::]` stands for every address of both families, or of IPv4 on a host without IPv6.
FileDescriptor bind_socket(int type, SocketAddress address, PortSharing sharing);
SocketAddress local_address(int socket);
void set_option(int socket, int level, int name, int value);

std::string host_name();

struct InterfaceAddress {
  std::string interface;
  Address address;
  /// The interface's index, if the address is link-local.
  uint32_t scope = 0;
};

/// This host's addresses. The link-local IPv6 ones mean nothing without their scope, so they must be asked for.
std::vector<InterfaceAddress> interface_addresses(bool with_link_local = false);

}  // namespace rollcall
