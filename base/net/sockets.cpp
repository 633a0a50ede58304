#include "base/net/sockets.hpp"

#include <ifaddrs.h>

#include <cstring>
#include <memory>

#include "base/error.hpp"

namespace rollcall {

NativeAddress to_native(const SocketAddress& address) {
  NativeAddress native{.v6 = {}};
  if (address.address.is_v4()) {
    native.v4.sin_family = AF_INET;
    native.v4.sin_port = htons(address.port);
    std::memcpy(&native.v4.sin_addr, address.address.bytes().data(), 4);
  } else {
    native.v6.sin6_family = AF_INET6;
    native.v6.sin6_port = htons(address.port);
    native.v6.sin6_scope_id = address.scope;
    std::memcpy(&native.v6.sin6_addr, address.address.bytes().data(), 16);
  }
  return native;
}

SocketAddress from_native(const NativeAddress& native) {
  if (native.any.sa_family == AF_INET) {
    return {Address::from_bytes({reinterpret_cast<const char*>(&native.v4.sin_addr), 4}), ntohs(native.v4.sin_port)};
  }
  return {Address::from_bytes({reinterpret_cast<const char*>(&native.v6.sin6_addr), 16}).unmapped(),
          ntohs(native.v6.sin6_port)};
}

FileDescriptor bind_socket(int type, SocketAddress address, PortSharing sharing) {
  const auto open = [&] {
    return ::socket(address.address.is_v4() ? AF_INET : AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  };
  const std::string action = "cannot listen on " + address.to_string() + (type == SOCK_STREAM ? " (TCP)" : " (UDP)");

  FileDescriptor socket(open());
  if (!socket && errno == EAFNOSUPPORT && address.address.is_unspecified()) {
    address.address = Address();
    socket = FileDescriptor(open());
  }
  if (!socket) throw_errno(action);

  if (!address.address.is_v4()) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (type == SOCK_STREAM) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (sharing == PortSharing::shared) set_option(socket.get(), SOL_SOCKET, SO_REUSEPORT, 1);

  const NativeAddress native = to_native(address);
  if (::bind(socket.get(), &native.any, native.size()) != 0) throw_errno(action);
  if (type == SOCK_STREAM && ::listen(socket.get(), SOMAXCONN) != 0) throw_errno(action);
  return socket;
}

std::error_code try_binding(const SocketAddress& address) try {
  bind_socket(SOCK_DGRAM, address, PortSharing::exclusive);
  return {};
} catch (const std::system_error& error) {
  return error.code();
}

SocketAddress local_address(int socket) {
  NativeAddress native{};
  socklen_t size = sizeof native;
  if (::getsockname(socket, &native.any, &size) != 0) throw_errno("getsockname");
  return from_native(native);
}

void set_option(int socket, int level, int name, int value) {
  // Sandboxed kernels such as gVisor lack some options, and each of ours has a workable default.
  ::setsockopt(socket, level, name, &value, sizeof value);
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<InterfaceAddress> interface_addresses(bool with_link_local) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);

  std::vector<InterfaceAddress> result;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    const int family = entry->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    NativeAddress native{};
    std::memcpy(&native, entry->ifa_addr, family == AF_INET ? sizeof native.v4 : sizeof native.v6);
    const bool is_link_local = family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&native.v6.sin6_addr);
    if (is_link_local && !with_link_local) continue;
    result.push_back({entry->ifa_name, from_native(native).address, is_link_local ? native.v6.sin6_scope_id : 0});
  }
  return result;
}

}  // namespace rollcall
