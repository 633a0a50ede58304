#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>
#include <system_error>
#include <vector>

#include "base/net/address.hpp"
#include "base/os/file_descriptor.hpp"

namespace rollcall {

/// The scope of a SocketAddress that names an interface which this machine lacks. Sending to such an address fails.
constexpr uint32_t unknown_scope = INT32_MAX;

/// A socket address in the kernel's format.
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

/// Returns a bound, non-blocking socket of `type`. A stream socket is also listening. `[::]` means every IPv4 and IPv6
/// address, or every IPv4 address on a host without IPv6.
FileDescriptor bind_socket(int type, SocketAddress address, PortSharing sharing);
/// Why a UDP socket could not have this address to itself. There is no error if it could.
std::error_code try_binding(const SocketAddress& address);
SocketAddress local_address(int socket);
void set_option(int socket, int level, int name, int value);

std::string host_name();

struct InterfaceAddress {
  std::string interface;
  Address address;
  /// The interface's index, if the address is link-local.
  uint32_t scope = 0;
};

/// Returns this host's addresses. Link-local IPv6 addresses are left out by default, because they are unusable without
/// their scope.
std::vector<InterfaceAddress> interface_addresses(bool with_link_local = false);

}  // namespace rollcall
