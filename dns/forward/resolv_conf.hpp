#pragma once

#include <string>
#include <vector>

#include "base/net/address.hpp"
#include "dns/wire/name.hpp"

namespace rollcall::dns {

struct ResolvConf {
  std::vector<SocketAddress> servers;
  std::vector<Name> search;

  /// Like libc, this ignores lines that it cannot use. Throws InputError if the file is unreadable.
  static ResolvConf read(const std::string& path);
};

}  // namespace rollcall::dns
