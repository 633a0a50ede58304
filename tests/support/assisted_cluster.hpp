#pragma once

#include <utility>

#include "controllers/assist/assist.hpp"
#include "controllers/assist/progress.hpp"
#include "controllers/runner.hpp"
#include "embedded/pods/kubelet.hpp"
#include "support/simulated_cluster.hpp"
#include "support/unreliable_source.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::test {

using Names = std::vector<std::string>;
using controllers::assist::Progress;

/// Assist beside a StatefulSet controller. Pods of the image `bad` never turn ready.
struct AssistedCluster : SimulatedCluster, watch::Observer {
  explicit AssistedCluster(uint64_t seed = 1, Duration startup = embedded::Simulation().startup)
      : random(seed), kubelet({.startup = startup}, nullptr, api, store, scheduler, Log::discarding()) {
    view.faulty = false;
    view.on_request = [](const watch::ApiRequest& request) {
      if (request.ref.kind == watch::Kind::disruption_budget) return;
      REQUIRE(request.verb != watch::ApiRequest::Verb::remove);
      REQUIRE((request.verb != watch::ApiRequest::Verb::create || request.ref.kind == watch::Kind::event));
      REQUIRE((request.verb != watch::ApiRequest::Verb::evict || !request.uid.empty()));  // I5
    };
    restart_assist();
  }

  static watch::Ref set(const std::string& name) { return {watch::Kind::stateful_set, {"n", name}}; }
  static watch::Ref pod(const std::string& name) { return {watch::Kind::pod, {"n", name}}; }
  static watch::Json containers(const std::string& image) {
    return watch::Json::array({{{"image", image}, {"ports", watch::Json::array({{{"containerPort", 80}}})}}});
  }
  void restart_assist() {
    const auto caller = [this](const controllers::Call& call, std::function<void(controllers::CallOutcome)> done) {
      const Duration delay = silent.contains(call.pod.name) ? Duration(3s) : 5ms;
      return scheduler.after(delay, [this, call, done = std::move(done)] { done(answer(call)); });
    };
    assist.emplace(controllers::assist::make_controllers({.lifetimes = lifetimes, .may_call_loopback = true}, caller),
                   controllers::Runner::Options{}, view, scheduler, logged.log);
  }
  void add_set(const std::string& name, int replicas, const std::string& policy = "Parallel",
               const std::string& image = "first") {
    watch::Json object = watch::Json::parse(R"({"metadata": {"annotations": {"rollcall.dev/rollout": "true"}},
        "spec": {"updateStrategy": {"type": "OnDelete"}, "template": {"spec": {"containers": []}},
                 "volumeClaimTemplates": [{"metadata": {"name": "data"},
                                           "spec": {"resources": {"requests": {"storage": "1Gi"}}}}]}})");
    object["spec"].update(watch::Json{{"replicas", replicas}, {"podManagementPolicy", policy}});
    object["spec"]["selector"]["matchLabels"] = object["spec"]["template"]["metadata"]["labels"] = {{"app", name}};
    object["spec"]["template"]["spec"]["containers"] = containers(image);
    create(set(name), object);
    scheduler.advance(1min);
  }
  void annotate(const std::string& name, const std::string& key, const watch::Json& value) {
    api.patch(set(name), {{"metadata", {{"annotations", {{"rollcall.dev/" + key, value}}}}}});
  }
  void push(const std::string& name, const std::string& image) {
    api.patch(set(name), {{"spec", {{"template", {{"spec", {{"containers", containers(image)}}}}}}}});
  }
  /// As a drain does. Returns whether the pod went.
  bool drain(const std::string& name) { return evict({watch::ApiRequest::Verb::evict, pod(name)}).ok(); }
  watch::ApiResult evict(const watch::ApiRequest& request) {
    const watch::Document object = store.find(request.ref);
    const watch::Pod before = object ? watch::pod_from_json(*object) : watch::Pod();
    watch::ApiResult result = api.perform(request);
    if (result.ok() && !before.deletion) on_eviction(request.ref.key.name, before);
    return result;
  }
  controllers::CallOutcome answer(const controllers::Call& call) {
    using enum controllers::CallOutcome::Verdict;
    using enum controllers::Call::Purpose;
    const std::string name = name_at[call.address];
    if (silent.contains(name)) return {unknown, "timed out"};
    if (call.purpose == before_evict) hooked.push_back(name);
    const bool is_so = call.purpose == leader_probe
                           ? name == leader || name == second_leader
                           : !(call.purpose == settled_probe ? lagging : refusing).contains(name);
    return is_so ? controllers::CallOutcome{yes} : controllers::CallOutcome{no, "HTTP 503"};
  }
  /// Those that assist evicted in that time.
  Names run(Duration time = 5min) {
    scheduler.advance(time);
    return std::exchange(evicted, {});
  }
  Progress progress(const std::string& name) const {
    const watch::Document revision =
        store.find({watch::Kind::controller_revision, {"n", at(set(name), "/status/updateRevision")}});
    return Progress::read(watch::Field(*store.find(set(name))), watch::Field(*revision)).value();
  }
  /// The message of the last Event with this reason.
  std::string event(std::string_view reason) const {
    std::string message;
    for (const watch::Document& each : api.events())
      message = each->at("reason") == reason ? each->at("message").get<std::string>() : message;
    return message;
  }

  void on_change(watch::Change change) override {
    const watch::Document object = store.find(change.ref);
    if (!object || !std::holds_alternative<watch::Document>(change.object)) return;
    const watch::Pod state = watch::pod_from_json(*object);
    if (state.addresses.empty()) return;
    if (object->at("spec").at("containers")[0].at("image") == "bad" && !started.contains(state.uid))
      kubelet.force_readiness(change.ref.key, false);
    name_at[state.addresses.front()] = change.ref.key.name;
    started.emplace(state.uid, scheduler.now());
    if (state.ready) ready_since.emplace(state.uid, scheduler.now());
    if (!state.ready) ready_since.erase(state.uid);
  }
  void on_batch_end() override {}
  void on_health(const watch::WatchSpec& /*spec*/, watch::Health /*health*/) override {}

  Random random;
  controllers::assist::NameLifetimes lifetimes{10s, 4s};
  embedded::Kubelet kubelet;
  controllers::Runner stock{{controllers::stateful_set_controller()}, {}, api, scheduler, logged.log};
  Handle pod_watch = store.watch({.kind = watch::Kind::pod, .unstructured = true}, *this);
  /// Shows the rig which of assist's evictions take effect.
  struct Recorder final : watch::Source {
    explicit Recorder(AssistedCluster& of) : cluster(of) {}
    Handle watch(const watch::WatchSpec& spec, watch::Observer& observer) override {
      return cluster.api.watch(spec, observer);
    }
    Handle send(const watch::ApiRequest& request, OnResult done) override {
      if (request.verb != watch::ApiRequest::Verb::evict) return cluster.api.send(request, std::move(done));
      const watch::ApiResult result = cluster.evict(request);
      if (result.ok()) cluster.evicted.push_back(request.ref.key.name);
      return cluster.scheduler.after(0s, [result, done = std::move(done)] { done(result); });
    }
    AssistedCluster& cluster;
  } recorder{*this};
  UnreliableSource view{recorder, scheduler, random};
  std::optional<controllers::Runner> assist;
  std::function<void(const std::string& name, const watch::Pod& before)> on_eviction = [](const std::string&,
                                                                                          const watch::Pod&) {};

  /// How the members answer calls, by name.
  std::string leader;
  std::string second_leader;
  std::set<std::string> lagging;
  std::set<std::string> refusing;
  std::set<std::string> silent;
  Names hooked;
  std::map<Address, std::string> name_at;

  Names evicted;
  /// By UID.
  std::map<std::string, Instant> started;
  std::map<std::string, Instant> ready_since;
};

}  // namespace rollcall::test
