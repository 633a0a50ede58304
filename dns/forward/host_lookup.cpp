#include "dns/forward/host_lookup.hpp"

#include <netdb.h>

#include <cstring>
#include <set>

#include "base/error.hpp"
#include "base/sockets.hpp"
#include "base/text.hpp"
#include "dns/forward/stub_client.hpp"

namespace rollcall::dns {

std::vector<Address> look_up_host(const std::string& name, const std::vector<SocketAddress>& resolvers) {
  std::set<Address> addresses;
  if (resolvers.empty()) {
    addrinfo* found = nullptr;
    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    if (::getaddrinfo(name.c_str(), nullptr, &wanted, &found) != 0) found = nullptr;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
    for (; found != nullptr; found = found->ai_next) {
      NativeAddress native{};
      std::memcpy(&native, found->ai_addr, found->ai_addrlen);
      addresses.insert(from_native(native).address);
    }
  } else {
    StubClient client(resolvers, Transport::udp);
    for (const Type type : {Type::a, Type::aaaa}) {
      for (const OwnedRecord& record : client.ask(Name::parse(name).value(), type).records) {
        if (record.type == type) addresses.insert(Address::from_bytes(record.data));
      }
    }
  }
  if (addresses.empty()) throw InputError("cannot find an address for " + quote(name));
  return {addresses.begin(), addresses.end()};
}

}  // namespace rollcall::dns
