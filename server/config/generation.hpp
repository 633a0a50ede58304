#pragma once

#include "dns/server/server.hpp"
#include "server/cluster/cluster_set.hpp"
#include "server/config/chain_builder.hpp"

namespace rollcall::config {

/// The handlers, watches and tasks that are built from one Config. A reload builds a new generation, which reuses what
/// it can from the previous one.
class Generation {
 public:
  /// Throws if a file or cluster that the Config names is unusable. `previous` is then unchanged.
  Generation(Config config, Process& process, const Generation* previous,
             const cluster::ClusterSet::StandIn& stand_in = {});

  const Config& config() const { return config_; }
  const dns::Listeners& listeners() const { return listeners_; }
  const monitoring::WebConfigs& web_configs() const { return web_configs_; }
  const cluster::ClusterSet& clusters() const { return clusters_; }

  /// Call this when the generation replaces the previous one.
  void activate();
  void expose(monitoring::Exposition& out) const;
  /// Adds the plugins' reports to the output of `rollcall status`.
  void report(watch::Json& status) const;

 private:
  Config config_;
  cluster::ClusterSet clusters_;
  dns::Listeners listeners_;
  monitoring::WebConfigs web_configs_;
  /// The labels and zones of each chain, with its block's directives.
  struct Enabled {
    monitoring::Labels labels;
    dns::ZoneList zones;
    std::set<std::string_view> directives;
  };
  std::vector<Enabled> enabled_;
  std::vector<ChainBuilder::Task> tasks_;
  std::vector<ChainBuilder::Reporter> reporters_;
  std::vector<Handle> running_;
};

}  // namespace rollcall::config
