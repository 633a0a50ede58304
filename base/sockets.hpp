#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/descriptor.hpp"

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
Descriptor bind_socket(int type, SocketAddress address, PortSharing sharing);
SocketAddress local_address(int socket);
void set_option(int socket, int level, int name, int value);

std::string host_name();

struct InterfaceAddress {
  std::string interface;
  Address address;
};

/// This host's addresses, less the link-local IPv6 ones, which mean nothing without a scope.
std::vector<InterfaceAddress> interface_addresses();

}  // namespace rollcall
