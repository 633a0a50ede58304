#pragma once

#include "controllers/assist/conditions.hpp"
#include "controllers/assist/name_lifetimes.hpp"
#include "controllers/runner.hpp"
#include "embedded/manifests/applier.hpp"
#include "embedded/manifests/manifest_watcher.hpp"
#include "embedded/pods/kubelet.hpp"

namespace rollcall::embedded {

/// The embedded cluster: a store, controllers and simulated pods, kept in step with a set of manifests.
class EmbeddedCluster final : public Source {
 public:
  using OnOther = std::function<void(const Document&, const Origin&)>;
  using OnLoad = std::function<void(const ManifestSet&)>;

  /// Throws InputError if a manifest is invalid. `on_load` is called with each version that is applied, and `on_other`
  /// with each object that is not simulated. `prober` and `caller` are used only if the simulation asks for real
  /// probes.
  EmbeddedCluster(
      std::vector<std::string> paths, const Simulation& simulation, Prober prober, const controllers::Caller& caller,
      Scheduler& scheduler, const Log& log, OnLoad on_load = [](const ManifestSet&) {},
      OnOther on_other = [](const Document&, const Origin&) {});

  Handle watch(const WatchSpec& spec, Observer& observer) override { return store_.watch(spec, observer); }
  Handle send(const ApiRequest& request, OnResult done) override { return api_.send(request, std::move(done)); }

  const Store& store() const { return store_; }
  const ManifestWatcher& manifests() const { return watcher_; }
  Api& api() { return api_; }
  Kubelet& kubelet() { return kubelet_; }
  const controllers::assist::Conditions& rollout_conditions() const { return conditions_; }

  /// The TTLs with which this cluster's names are served. Assist waits for them during a rollout.
  controllers::assist::NameLifetimes name_lifetimes;

 private:
  Store store_;
  Api api_;
  Kubelet kubelet_;
  controllers::Runner runner_;
  controllers::assist::Conditions conditions_;
  controllers::Runner assist_;
  Applier applier_;
  ManifestWatcher watcher_;
};

}  // namespace rollcall::embedded
