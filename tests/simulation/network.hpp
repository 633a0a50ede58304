#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "dns/forward/connection.hpp"
#include "simulation/wire_log.hpp"

namespace rollcall::simulation {

/// One end of the network: a run of a node cache.
struct Host {
  std::string name;
  size_t index;
  Address address;
  Process process;
  WireLog wire = {};
};

/// The network between node caches and replicas, with the Service that spreads connections over the replicas.
class Network {
 public:
  /// A place in the Deployment. A restart puts a new replica there.
  struct Slot {
    Replica* replica = nullptr;
    bool is_in_service = true;
    /// Its machine is gone, so connections to it get no reset.
    bool has_vanished = false;
  };

  Network(World& world, size_t replicas, Duration latency, size_t bytes_per_second);
  ~Network();

  std::vector<Slot>& slots() { return slots_; }
  const std::vector<Slot>& slots() const { return slots_; }
  void set_partitioned(size_t node, size_t slot, bool is_partitioned);
  bool is_partitioned(size_t node, size_t slot) const { return partitions_.contains({node, slot}); }

  std::shared_ptr<dns::UpstreamConnection> connect(Host& host, dns::UpstreamConnection::Callbacks listener);
  /// For ordinary queries, each of which may reach another replica.
  std::unique_ptr<dns::Link> make_link(Host& host);

  /// Resets the connections of a process that has died, or as a firewall that forgets them does.
  void reset_connections(const Process& process);

  size_t connections_opened() const { return connections_opened_; }
  /// The most bytes that a node cache has sent on one connection, and its replica has yet to read.
  size_t largest_backlog() const { return largest_backlog_; }

 private:
  class Connection;
  class PlainLink;

  /// kube-proxy picks at random, so no bound on finding a good replica would hold in every history. Here each node
  /// meets the replicas in shuffled rounds instead. Gives nothing if the Service has no endpoints.
  std::optional<size_t> pick_slot(size_t node, dns::Transport transport);

  World& world_;
  std::vector<Slot> slots_;
  Duration latency_;
  size_t bytes_per_second_;
  std::multiset<std::pair<size_t, size_t>> partitions_;
  std::map<std::pair<size_t, dns::Transport>, std::vector<size_t>> rounds_;
  std::vector<std::weak_ptr<Connection>> connections_;
  size_t connections_opened_ = 0;
  size_t largest_backlog_ = 0;
};

}  // namespace rollcall::simulation
