#pragma once

#include <functional>

#include "app/corefile/parser.hpp"
#include "base/log_queue.hpp"
#include "base/sockets.hpp"

namespace rollcall::daemon {

struct Options {
  /// Reads the configuration as it is now.
  std::function<corefile::Corefile()> read_corefile;
  uint16_t default_port = 53;
  PortSharing sharing = PortSharing::exclusive;
  std::optional<size_t> workers = {};
  /// Told of each zone and address, once the server answers there.
  std::function<void(dns::NameView, const SocketAddress&)> announce = {};
};

/// Serves until SIGTERM or SIGINT. Throws if it cannot start, or finds a forwarding loop.
void run(const Options& options, const Environment& environment, const LogQueue& log_queue);

}  // namespace rollcall::daemon
