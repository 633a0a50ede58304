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

/// The router for each listening address.
using Listeners = std::map<SocketAddress, std::shared_ptr<const Router>>;

struct ServerOptions {
  size_t workers = 1;
  /// Whether to share the port with another process, as CoreDNS does, or to treat that as an error.
  PortSharing sharing = PortSharing::exclusive;
  ConnectionLimits tcp;

  /// Divides the process's file descriptors and memory limits among the workers.
  static ServerOptions for_workers(size_t workers, PortSharing sharing);
};

/// Returns how many subscribers the process has file descriptors for.
size_t subscriber_capacity();

/// The worker threads. Each has its own sockets on every address, and they share no writable state.
class Server {
 public:
  Server(const ServerOptions& options, SubscriptionHub& hub, const Log& log);
  ~Server();

  /// Switches to `listeners`. An address whose TLS policy is unchanged keeps its sockets, so no query is lost. If a new
  /// address cannot be bound, this throws and changes nothing.
  void serve(const Listeners& listeners);
  /// Leaves new queries to another process that shares the ports, and finishes those that have already arrived.
  void step_aside();
  /// Stops accepting queries, waits up to `timeout` for those in progress, and stops the threads.
  void stop(Duration timeout);

  /// Frees the routers that serve() replaced and that no query uses any more. Returns whether any are left.
  bool free_replaced_routers();
  /// Pings each worker, and returns the highest number of consecutive pings that any worker has not answered.
  int ping_workers();

  std::vector<const ResponderCounters*> counters() const;
  /// Returns the number of client connections, not counting subscriptions.
  size_t tcp_connections() const;
  /// Returns the traffic samples of all workers, skipping any worker that is stuck.
  std::vector<TrafficSample::Entry> read_traffic();
  /// See PodTraffic.
  std::optional<Instant> last_pod_query() const;

  /// Gets the reply, which is empty if the query was dropped, and Arrival::hidden_service.
  using OnAnswer = std::function<void(std::string_view reply, const std::string& hidden_service)>;
  /// Answers a query as if `client` had sent it over TCP. `done` is called on a worker's thread.
  void answer_as(const Address& client, std::string packet, OnAnswer done);

 private:
  class Worker;

  ServerOptions options_;
  SubscriptionHub& hub_;
  DeferredDeletion replaced_;
  std::vector<std::unique_ptr<Worker>> workers_;
  Listeners current_;
};

}  // namespace rollcall::dns
