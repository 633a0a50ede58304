#include "embedded/cluster.hpp"

namespace rollcall::watch::local {
namespace {

std::vector<controllers::Controller> all_controllers() {
  auto all = controllers::garbage_collectors();
  all.insert(all.end(), {controllers::stateful_set_controller(), controllers::replica_set_controller(),
                         controllers::deployment_controller(), controllers::endpoint_slice_controller()});
  return all;
}

}  // namespace

LocalCluster::LocalCluster(std::vector<std::string> paths, const Simulation& simulation, Prober prober,
                           Scheduler& scheduler, const Log& log, OnLoad on_load)
    : store_(scheduler),
      api_(store_, scheduler, Random::seeded_by_system(), log),
      kubelet_(simulation, std::move(prober), api_, store_, scheduler, log),
      runner_(all_controllers(), {}, api_, scheduler, log),
      applier_(api_, store_, scheduler),
      watcher_(
          std::move(paths),
          [this, on_load = std::move(on_load)](const ManifestSet& manifests, bool complete) {
            applier_.apply(manifests, complete);
            on_load(manifests);
          },
          scheduler, log) {}

}  // namespace rollcall::watch::local
