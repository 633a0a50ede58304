#include "embedded/cluster.hpp"

#include "controllers/assist/assist.hpp"
#include "embedded/controllers/controllers.hpp"

namespace rollcall::embedded {
namespace {

std::vector<controllers::Controller> all_controllers() {
  auto all = garbage_collectors();
  all.insert(all.end(), {controllers::stateful_set_controller(), replica_set_controller(), deployment_controller(),
                         job_controller(), endpoint_slice_controller(), claim_binder()});
  return all;
}

controllers::Caller simulated_caller(const Kubelet& kubelet, Scheduler& scheduler) {
  return [&kubelet, &scheduler](const controllers::Call& call, std::function<void(controllers::CallOutcome)> done) {
    return scheduler.after(0s, [outcome = kubelet.answer(call), done = std::move(done)] { done(outcome); });
  };
}

}  // namespace

EmbeddedCluster::EmbeddedCluster(std::vector<std::string> paths, const Simulation& simulation, Prober prober,
                                 const controllers::Caller& caller, Scheduler& scheduler, const Log& log,
                                 OnLoad on_load, OnOther on_other)
    : store_(scheduler),
      api_(store_, scheduler, Random::seeded_by_system(), log),
      kubelet_(simulation, std::move(prober), api_, store_, scheduler, log),
      runner_(all_controllers(), {}, api_, scheduler, log),
      assist_(controllers::assist::make_controllers({.lifetimes = name_lifetimes, .may_call_loopback = true},
                                                    simulation.probes ? caller : simulated_caller(kubelet_, scheduler)),
              {.keeps = controllers::may_belong_to_stateful_set,
               .on_condition = [this](const Key& set, std::string_view condition) { conditions_.set(set, condition); }},
              api_, scheduler, log),
      applier_(api_, store_, scheduler),
      watcher_(
          std::move(paths),
          {.default_namespace = simulation.default_namespace,
           .on_other = std::move(on_other),
           .reads_kruise_sets = simulation.runs_kruise_sets},
          [this, on_load = std::move(on_load)](const ManifestSet& manifests, bool complete) {
            applier_.check(manifests);
            on_load(manifests);
            applier_.apply(manifests, complete);
          },
          scheduler, log) {}

}  // namespace rollcall::embedded
