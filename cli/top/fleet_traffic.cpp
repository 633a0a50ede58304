#include "cli/top/fleet_traffic.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "server/control/traffic_json.hpp"

namespace rollcall::commands {
namespace {

/// The most queries of each kind of result in all node caches' samples together. It bounds the bytes that pass through
/// the API server.
constexpr size_t nodes_sample_limit = 50'000;
/// This is enough to estimate a flood on one node.
constexpr size_t min_node_sample = 64;

struct ServerSample {
  Traffic traffic;
  bool is_central;
};

/// Whether the cluster DNS server can tell this server's queries from those of an ordinary client.
bool has_subscription(const watch::Field& server) {
  return std::ranges::any_of(server["subscriptions"].items(), [](const watch::Field& each) {
    const std::string_view state = each["state"].text();
    return state != "plain" && state != "connecting" && state != "unreachable";
  });
}

/// Lists pods to name the clients. Cluster DNS servers know only the pods that are endpoints, and node caches know
/// none.
void name_clients(Traffic& traffic, fleet::Survey& survey) {
  std::set<Address> clients;
  for (const Traffic::Query& query : traffic.queries) clients.insert(query.client);
  // With `isolate`, a server knows the namespace of every other pod, and calls it `namespace/?`.
  const auto has_name = [&](const Address& client) {
    return traffic.pods.contains(client) && !traffic.pods.at(client).ends_with("/?");
  };
  if (std::ranges::all_of(clients, has_name)) return;
  for (auto& [address, pod] : survey.name_pods(clients)) traffic.pods[address] = std::move(pod);
}

}  // namespace

FleetTraffic gather_traffic(fleet::Survey& survey) {
  const size_t node_limit =
      std::clamp(nodes_sample_limit / survey.instances().size(), min_node_sample, control::default_sample_limit);
  const auto command_for = [&](const fleet::Instance& instance) -> std::vector<std::string> {
    return {"top",
            fmt::format("--sample={}", instance.is_on_host_network ? node_limit : control::default_sample_limit)};
  };
  std::vector<ServerSample> samples;
  std::set<Address> forwarders;
  bool has_nodes = false;
  survey.ask(command_for, [&](const fleet::Instance& instance, const watch::Field& reply) {
    const std::string_view role = reply["server"]["role"].text();
    const bool forwards = role != "central" && !has_subscription(reply["server"]);
    samples.push_back({Traffic::from_json(reply), role == "central"});
    has_nodes |= role == "node";
    if (forwards) forwarders.insert(instance.addresses.begin(), instance.addresses.end());
  });

  FleetTraffic merged{.traffic = {}, .servers = samples.size()};
  double relayed = 0;
  for (auto& [traffic, is_central] : samples) {
    merged.traffic.seconds = std::max(merged.traffic.seconds, traffic.seconds);
    if (merged.traffic.zone.empty()) merged.traffic.zone = traffic.zone;
    merged.traffic.pods.merge(traffic.pods);
    for (const auto& [pair, count] : traffic.would_hide) merged.traffic.would_hide[pair].add(count);
    for (Traffic::Query& query : traffic.queries) {
      if (query.is_relayed ? has_nodes : is_central && forwarders.contains(query.client)) {
        relayed += query.weight;
      } else {
        merged.traffic.queries.push_back(std::move(query));
      }
    }
    traffic = {};
  }
  merged.relayed = std::llround(relayed);
  name_clients(merged.traffic, survey);
  return merged;
}

}  // namespace rollcall::commands
