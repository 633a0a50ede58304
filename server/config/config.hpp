#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "dns/pipeline/router.hpp"
#include "server/cluster/settings.hpp"
#include "server/config/tls_files.hpp"
#include "server/corefile/parser.hpp"

namespace rollcall::config {

class ChainBuilder;

/// Adds one directive's handlers to a block. Throws if a file or a cluster that it needs is unusable.
using BuildStep = std::function<void(ChainBuilder&)>;

struct ServedZone {
  dns::Name zone;
  uint16_t port = 53;
  /// True if the block's address begins with `tls://`.
  bool is_tls = false;
};

struct BlockConfig {
  std::vector<ServedZone> served;
  /// The addresses from `bind`. If there are none, the block listens on every address.
  std::vector<Address> addresses;
  /// The interface index of each link-local address.
  std::map<Address, uint32_t> scopes;
  dns::Block::Options options;
  /// One step for each directive that builds something, in the order of the chain.
  std::vector<BuildStep> steps;
  std::set<std::string_view> directives;
  /// Settings that one directive makes and others use. They come from `root`, `view`, `cancel`, `timeouts` and `tls`.
  std::string root;
  std::string view;
  std::optional<Duration> query_timeout;
  std::optional<dns::TcpTimeouts> tcp_timeouts;
  std::optional<TlsFiles> tls;

  std::vector<SocketAddress> listeners(const ServedZone& zone) const;
};

/// The paths to serve on each address.
using HttpPaths = std::map<SocketAddress, std::set<std::string, std::less<>>>;

/// Resolves a host name, or throws InputError.
using ResolveHost = std::function<Address(const std::string& name)>;

/// The file that `prometheus { tls FILE }` names.
struct WebConfigFile {
  std::string path;
  Place place;
};

struct ReloadTiming {
  Duration interval;
  Duration jitter;
};

enum class Role {
  /// A server that watches the whole cluster, or no cluster at all.
  central,
  /// A server that watches part of the cluster. It forwards other names to the cluster DNS server, and all names until
  /// it has synced.
  sidecar,
};

/// A validated Corefile. Creating one opens no sockets and contacts no server.
struct Config {
  std::vector<BlockConfig> blocks;
  std::optional<size_t> workers;
  Role role = Role::central;
  std::vector<cluster::Request> cluster_requests;
  HttpPaths http;
  std::map<SocketAddress, WebConfigFile> web_config_files;
  Duration lame_duck{};
  std::optional<ReloadTiming> reload;

  std::vector<std::string> warnings;
  /// The subset of `warnings` that name a missing file without which the server cannot start.
  std::vector<std::string> missing_files;
  /// One `file:line: cause` message for each invalid line. The Config must not be used unless this is empty.
  std::vector<std::string> errors;
  /// Checks that read the same files as building would, and throw the same InputError. Only `-validate` runs them.
  std::vector<std::function<void()>> file_checks;
};

struct Plugin;
/// `plugins` are the directives that the Corefile may use, in the order of the chain. `resolve_host` resolves the host
/// names of HTTP listeners. A Config that is made without it may be inspected, but not served.
Config make_config(const corefile::Corefile& corefile, const std::vector<Plugin>& plugins, uint16_t default_port,
                   const Environment& environment, const ResolveHost& resolve_host = {});

}  // namespace rollcall::config
