#pragma once

#include <vector>

#include "base/address.hpp"

namespace rollcall::dns {

/// The addresses of a host, from `resolvers`, or if there are none from the system's. It waits for them, so it is only
/// for start-up and for threads of their own. Throws InputError if there are none.
std::vector<Address> look_up_host(const std::string& name, const std::vector<SocketAddress>& resolvers = {});

}  // namespace rollcall::dns
