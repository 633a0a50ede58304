#pragma once

#include <map>

#include "base/log/log.hpp"
#include "base/loop/event_loop.hpp"
#include "base/os/environment.hpp"
#include "base/type_map.hpp"
#include "dns/forward/upstream_host.hpp"
#include "dns/server/server.hpp"
#include "dns/subscription/node/subscription.hpp"
#include "dns/subscription/replica/hub.hpp"
#include "server/monitoring/registry.hpp"

namespace rollcall::config {

/// What lasts as long as the process, and is lent to every Generation.
struct Process {
  Process(const Environment& variables, Log destination, size_t worker_count, EventLoop& loop)
      : environment(variables), log(std::move(destination)), workers(worker_count), main_loop(loop) {
    upstream_loop.start("upstream");
    handshake_loop.start("handshakes");
    loader_loop.start("loader");
  }

  /// These post to one another and to the workers, so all must stop before any is destroyed.
  void stop_threads() {
    for (EventLoop* loop : {&loader_loop, &handshake_loop, &upstream_loop}) loop->stop();
  }

  /// Stops the server, which then exits with `cause` as its error. Any thread may call this.
  void fail(std::string cause) {
    main_loop.post([this, cause = std::move(cause)] {
      failure = cause;
      main_loop.stop();
    });
  }

  const Environment& environment;
  Log log;
  size_t workers;
  EventLoop& main_loop;
  monitoring::Registry metrics;
  std::optional<std::string> failure;
  /// Why /health fails, if it does. Only the main thread may use it.
  std::string ill_health;
  /// Its keys also serve a node for its own subscription.
  dns::SubscriptionHub subscribers{dns::subscriber_capacity()};
  /// The handlers are built only for diagnosis, and nobody may be contacted.
  bool is_offline = false;
  /// A configuration serves already, so a new one that cannot work is better refused.
  bool is_reloading = false;
  /// By name and resolvers. A reload takes these over, so it does not depend on the resolvers.
  std::map<std::pair<std::string, std::vector<SocketAddress>>, std::weak_ptr<dns::UpstreamHost>> upstream_hosts;
  /// On a node: the address of the cluster's DNS. A `forward` to it subscribes.
  std::optional<Address> cluster_dns;
  /// By their servers. A reload takes these over too.
  std::map<std::pair<std::vector<SocketAddress>, std::optional<Address>>, std::weak_ptr<dns::Subscription>>
      subscriptions;

  /// What plugins keep across reloads. Only the thread that builds a configuration may use it.
  TypeMap shared;
  EventLoop upstream_loop{EventLoop::Locking::off};
  EventLoop handshake_loop{EventLoop::Locking::off};
  /// Reads files and builds configurations, so that the main loop stays free for probes.
  EventLoop loader_loop{EventLoop::Locking::off};
};

}  // namespace rollcall::config
