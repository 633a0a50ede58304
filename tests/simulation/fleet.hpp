#pragma once

#include <map>
#include <memory>
#include <vector>

#include "simulation/oracle.hpp"

namespace rollcall::simulation {

/// A cluster's DNS: replicas, node caches and pods, and the things that can be done to them.
class Fleet {
 public:
  static constexpr const char* secret = "the-shared-secret";
  static constexpr size_t pods_on_each_node = 3;

  struct Shape {
    size_t replicas = 2;
    size_t nodes = 2;
    Duration latency = 200us;
    size_t bytes_per_second = 100'000'000;
    Replica::Settings replica = {.secret = secret};
    Node::Settings node = {.secret = secret};
  };

  Fleet(const Shape& shape, World& world);
  ~Fleet();

  const Shape& shape() const { return shape_; }
  Network& network() { return *network_; }
  Oracle& oracle() { return oracle_; }
  Replica& replica(size_t slot) { return *network_->slots()[slot].replica; }
  Node& node(size_t index) { return *nodes_[index]; }
  const std::vector<Lookup>& lookups() const { return lookups_; }
  static Address pod_address(size_t node, size_t pod);

  /// Adds a state to the API server's history.
  void change_objects(const std::function<void(ClusterState&)>& edit);
  /// These have never been used before, so an answer shows which state it came from.
  std::vector<Address> new_addresses(size_t count);
  ClusterState::Pod new_pod();

  /// Calls nest, so that outages can overlap.
  void set_api_reachable(size_t slot, bool is_reachable);
  void kill_replica(size_t slot);
  void start_replica(size_t slot, Replica::Settings settings);
  void restart_node(size_t index);
  /// Sends a query, whose reply the oracle judges.
  void ask(size_t node, size_t pod, const Lookup& lookup);

  uint64_t query_count() const { return query_count_; }
  /// Of every reply and its time. Two runs of one seed must agree on it.
  uint64_t digest() const { return digest_; }

 private:
  void create_objects();

  Shape shape_;
  World& world_;
  std::vector<Lookup> lookups_;
  /// Processes that have died are kept, since tasks and the oracle's records point into them.
  std::vector<std::unique_ptr<Replica>> all_replicas_;
  std::unique_ptr<Network> network_;
  std::vector<std::unique_ptr<Node>> all_nodes_;
  std::vector<Node*> nodes_;
  std::vector<int> api_outages_;
  Oracle oracle_;
  Handle observer_;
  std::map<Address, size_t> open_queries_;
  uint32_t serial_ = 0;
  uint64_t query_count_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace rollcall::simulation
