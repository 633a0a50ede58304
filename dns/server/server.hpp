#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/log/log.hpp"
#include "base/loop/deferred_deletion.hpp"
#include "base/net/sockets.hpp"
#include "dns/pipeline/responder.hpp"
#include "dns/server/tcp_server.hpp"

namespace rollcall::dns {

/// What to serve on each address.
using Listeners = std::map<SocketAddress, std::shared_ptr<const Router>>;

struct ServerOptions {
  size_t workers = 1;
  /// Whether to join another process that shares the port, as CoreDNS does, or to call that an error.
  PortSharing sharing = PortSharing::exclusive;
  ConnectionLimits tcp;

  /// Spreads the process's allowance of descriptors and memory over the workers.
  static ServerOptions for_workers(size_t workers, PortSharing sharing);
};

/// How many subscribers the process has descriptors for.
size_t subscriber_capacity();

/// The worker threads. Each has its own sockets on every address, and they share nothing that they write.
class Server {
 public:
  Server(const ServerOptions& options, SubscriptionHub& hub, const Log& log);
  ~Server();

  /// Switches to `listeners`. Addresses that stay, and are served alike, keep their sockets, so no query is lost.
  /// Throws, having changed nothing, if a new address cannot be bound.
  void serve(const Listeners& listeners);
  /// Leaves new queries to another process that shares the ports, and goes on with those that have come.
  void step_aside();
  /// Takes no more queries, waits up to `timeout` for those under way, and ends the threads.
  void stop(Duration timeout);

  /// Frees the routers that serve() replaced and that no query uses any more. Returns whether any are left.
  bool free_replaced_routers();
  /// Pings each worker. Returns the longest run of unanswered pings.
  int ping_workers();

  std::vector<const ResponderCounters*> counters() const;
  /// Those of clients. Subscriptions are counted apart.
  size_t tcp_connections() const;
  /// From all workers, but for any that is stuck.
  std::vector<TrafficSample::Entry> read_traffic();

 private:
  class Worker;

  ServerOptions options_;
  SubscriptionHub& hub_;
  DeferredDeletion replaced_;
  std::vector<std::unique_ptr<Worker>> workers_;
  Listeners current_;
};

}  // namespace rollcall::dns
