#pragma once

#include <map>

#include "base/log/log.hpp"
#include "base/loop/event_loop.hpp"
#include "base/os/environment.hpp"
#include "base/type_map.hpp"
#include "dns/forward/upstream_host.hpp"
#include "dns/server/server.hpp"
#include "dns/subscription/node/subscription_set.hpp"
#include "dns/subscription/replica/hub.hpp"
#include "server/monitoring/registry.hpp"

namespace rollcall::config {

/// The state that outlives reloads. Every Generation borrows it.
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
  /// Failed reloads of the files that the Corefile names, such as certificates. Only the loader thread adds to it.
  Counter failed_file_reloads;
  std::optional<std::string> failure;
  /// A node cache also uses this hub's shared secrets, for its own subscription.
  dns::SubscriptionHub subscribers{dns::subscriber_capacity()};
  /// The handlers are being built only for diagnosis, so they must not contact any server.
  bool is_offline = false;
  /// A configuration is already running, so a new one that cannot work should be refused.
  bool is_reloading = false;
  /// Keyed by host name and resolvers. A reload reuses these, so it succeeds even if the resolvers are down.
  std::map<std::pair<std::string, std::vector<SocketAddress>>, std::weak_ptr<dns::UpstreamHost>> upstream_hosts;
  /// In a node cache, the address of the cluster DNS server. A `forward` to that address subscribes.
  std::optional<Address> cluster_dns;
  dns::SubscriptionSet subscriptions;

  /// What plugins keep across reloads. Only the thread that builds a configuration may use it.
  TypeMap shared;
  EventLoop upstream_loop{EventLoop::Locking::off};
  EventLoop handshake_loop{EventLoop::Locking::off};
  /// Reads files and builds configurations, so that the main loop stays free for probes.
  EventLoop loader_loop{EventLoop::Locking::off};
};

}  // namespace rollcall::config
