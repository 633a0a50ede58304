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
  /// Its key begins with `tls://`.
  bool is_tls = false;
};

struct BlockConfig {
  std::vector<ServedZone> served;
  /// From `bind`. Empty for every address.
  std::vector<Address> addresses;
  /// The interfaces of those that are link-local.
  std::map<Address, uint32_t> scopes;
  dns::Block::Options options;
  /// In the order of the chain.
  std::vector<BuildStep> steps;
  std::set<std::string_view> directives;
  /// What some directives settle for others: `root`, `view`, `cancel`, `timeouts` and `tls`.
  std::string root;
  std::string view;
  std::optional<Duration> query_timeout;
  std::optional<dns::TcpTimeouts> tcp_timeouts;
  std::optional<TlsFiles> tls;

  std::vector<SocketAddress> listeners(const ServedZone& zone) const;
};

/// The paths to serve on each address.
using HttpPaths = std::map<SocketAddress, std::set<std::string, std::less<>>>;

/// Throws InputError.
using ResolveHost = std::function<Address(const std::string& name)>;

/// From `prometheus { tls FILE }`.
struct WebConfigFile {
  std::string path;
  Place place;
};

struct ReloadTiming {
  Duration interval;
  Duration jitter;
};

enum class Role {
  /// It knows the whole cluster, if it serves one.
  central,
  /// It watches a part of the cluster, and asks a central server about the rest, and about all until it is synced.
  sidecar,
};

/// A checked Corefile. Making one binds nothing and contacts nobody.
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
  /// Those of the warnings that name a file without which the server does not start.
  std::vector<std::string> missing_files;
  /// `file:line: cause` for every line that cannot be run. The rest is of no use unless this is empty.
  std::vector<std::string> errors;
  /// These read the files that building would, and throw InputError as it would. Only `-validate` runs them.
  std::vector<std::function<void()>> file_checks;
};

struct Plugin;
/// `plugins` are those that the file may use, in the order in which they act.
/// `resolve_host` is for the host names of HTTP listeners. A Config that is made without it must not be run.
Config make_config(const corefile::Corefile& corefile, const std::vector<Plugin>& plugins, uint16_t default_port,
                   const Environment& environment, const ResolveHost& resolve_host = {});

}  // namespace rollcall::config
