#pragma once

#include <functional>

#include "base/log/log_queue.hpp"
#include "base/net/sockets.hpp"
#include "server/config/config.hpp"
#include "server/config/plugin.hpp"
#include "server/config/process.hpp"
#include "server/corefile/parser.hpp"

namespace rollcall::daemon {

struct Options {
  /// The directives that a Corefile may use, in the order of the chain.
  std::vector<config::Plugin> plugins;
  /// Reads the configuration as it is now.
  std::function<corefile::Corefile()> read_corefile;
  uint16_t default_port = 53;
  PortSharing sharing = PortSharing::exclusive;
  std::optional<size_t> workers = {};
  /// Told of each zone and address, once the server answers there.
  std::function<void(dns::NameView, const SocketAddress&)> announce = {};
  /// Adds what flags ask for to each configuration.
  std::function<void(config::Config&)> amend = {};
  /// Called once the server answers. The result is dropped just before it stops taking queries.
  std::function<Handle(config::Process&)> while_serving = {};
  /// See Process.
  std::optional<Address> cluster_dns = {};
  /// Another process may be about to take over the ports.
  bool expects_successor = false;
};

/// Serves until SIGTERM or SIGINT. Throws if it cannot start, or finds a forwarding loop.
void run(const Options& options, const Environment& environment, const LogQueue& log_queue);

}  // namespace rollcall::daemon
