#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simulation/node.hpp"

namespace rollcall::simulation {

/// A query that a pod sent to its node cache.
struct PodQuery {
  const Node* node;
  const Lookup* lookup;
  Address client;
  Instant time;
  /// How many of the pod's other queries were open when it was sent, or when it ended if that is more.
  size_t open_queries;
  /// The WireLog's times of these names, as they were when the query was sent.
  Instant last_subscribed;
  Instant last_isolated;
};

/// Judges what pods are told, from the cluster's states, the faults and the traffic on the network. It checks:
///
/// - I7: an answer is one that a replica made, and would have made for this pod. No invalidation of it has been
///   delivered. It is within its TTL of the last message from that replica, unless no replica can be reached.
/// - I9: while some replica can answer, the pod gets an answer, and soon from a replica that is current.
/// - Isolation: a tenant's own name is served only while a replica vouches for the pod's address.
/// - Memory: the cache, the waiting queries and the bytes in transit stay within their limits.
class Oracle {
 public:
  Oracle(World& world, const Network& network) : world_(world), network_(network) {}

  /// To be called more often than the shortest fault lasts.
  void observe(const Node& node);
  /// Something has broken the path of the node's queries.
  void note_disruption(size_t node) { nodes_[node].disruptions.push_back(world_.clock.now()); }

  /// `reply` is empty if the pod has given up waiting.
  void judge(const PodQuery& query, std::string_view reply);
  /// To be called when no query has been sent for a while.
  void check_idle(const Node& node);

  /// The first violation of each kind, with the end of the timeline at that moment.
  const std::map<std::string, std::string>& violations() const { return violations_; }

 private:
  struct NodeRecord {
    const Node* node = nullptr;
    Instant running_since;
    /// For each slot: since when its replica could have answered this node, and since when rightly.
    std::map<size_t, Instant> answering_since;
    std::map<size_t, Instant> current_since;
    std::vector<Instant> disruptions;
  };

  void observe_replicas(const Node& node);
  void check_memory(const Node& node);
  /// Whether I9 promises this query a fresh answer.
  bool is_owed_an_answer(const PodQuery& query) const;
  /// Why `fetch` does not justify giving its answer to `query`, or "".
  std::string find_objection(const PodQuery& query, const WireLog::Fetch& fetch, uint32_t ttl) const;
  std::string find_objection_to_replica(const PodQuery& query, const WireLog::Fetch& fetch) const;
  bool is_known_to_all_replicas(const Address& client) const;
  void report(const std::string& kind, const std::string& details);

  World& world_;
  const Network& network_;
  std::map<size_t, NodeRecord> nodes_;
  /// When the Service last had a replica that had not synced, a plain one, and one that could not answer.
  Instant last_unsynced_;
  Instant last_plain_;
  Instant last_broken_;
  std::map<std::string, std::string> violations_;
};

}  // namespace rollcall::simulation
