#pragma once

#include <functional>

#include "base/net/sockets.hpp"
#include "server/config/config.hpp"
#include "server/config/plugin.hpp"
#include "server/config/process.hpp"
#include "server/corefile/parser.hpp"

namespace rollcall::daemon {

/// What a node cache adds to the life of the daemon. It shares its ports with its predecessor and its successor.
/// The main thread makes these calls.
class NodeRole {
 public:
  virtual ~NodeRole() = default;

  /// The address of the cluster DNS server. A `forward` to that address subscribes.
  virtual std::optional<Address> cluster_dns() const = 0;
  /// Adds what the flags ask for to a configuration. On a reload, the loader's thread calls this one.
  virtual void amend(config::Config& config) const = 0;
  /// The daemon binds no port until this holds.
  virtual bool may_listen(const config::Process& process) = 0;
  /// Called once the server answers. The result is dropped just before it stops taking queries.
  virtual Handle while_serving(config::Process& process, std::function<bool()> is_responsive) = 0;
  virtual bool is_ready(bool is_stopping) const = 0;
  /// The node cache's addresses for which another program has left NOTRACK rules.
  virtual std::vector<std::string> leftover_rules() const = 0;
};

struct Options {
  /// The directives that a Corefile may use, in the order of the chain.
  std::vector<config::Plugin> plugins;
  /// Reads the configuration as it is now.
  std::function<corefile::Corefile()> read_corefile;
  uint16_t default_port = 53;
  PortSharing sharing = PortSharing::exclusive;
  std::optional<size_t> workers = {};
  /// Called for each zone and address, once the server answers there.
  std::function<void(dns::NameView, const SocketAddress&)> announce = {};
  /// Null unless this is a node cache.
  NodeRole* node = nullptr;
};

}  // namespace rollcall::daemon
