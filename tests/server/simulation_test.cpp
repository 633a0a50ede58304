// Random histories through the real controllers, feed and zone, with invariants I1 to I5 of docs/architecture.md
// checked at every publication and every write. SIMULATION_SEEDS=2000 makes it long.
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "controllers/plan.hpp"
#include "controllers/runner.hpp"
#include "embedded/controllers/controllers.hpp"
#include "embedded/pods/kubelet.hpp"
#include "server/cluster/readiness_gate.hpp"
#include "support/catch.hpp"
#include "support/unreliable_source.hpp"
#include "support/zone_rig.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

using namespace rollcall;
using namespace rollcall::test;
using namespace rollcall::watch;

namespace {

constexpr int most_replicas = 5;
constexpr int surge = 2;
constexpr int rank_count = 3;

Json workload(const std::string& name) {
  const Json labels{{"app", name}};
  return {{"metadata", {{"name", name}, {"namespace", "n"}}},
          {"spec",
           {{"selector", {{"matchLabels", labels}}},
            {"template",
             {{"metadata", {{"labels", labels}}}, {"spec", Json::parse(R"({"containers": [{"image": "0"}]})")}}}}}};
}

Lines describe_plan(const controllers::Plan& plan) {
  Lines lines{std::string(plan.condition), plan.wake ? std::to_string(plan.wake->time_since_epoch().count()) : ""};
  for (const controllers::Step& step : plan.steps)
    lines.push_back(step.request.to_string() + (step.request.body ? step.request.body->dump() : ""));
  for (const controllers::PlannedEvent& event : plan.events) lines.push_back(event.message);
  return lines;
}

/// Makes each resumption of `plan` prove that it gives what starting afresh would.
controllers::Plan check_resumptions(const controllers::Controller& original, const Ref& ref, controllers::Plan plan) {
  if (!plan.resume) return plan;
  plan.resume = [original, ref, resume = plan.resume](const auto& changed, const controllers::ObjectCache& cache,
                                                      WallTime now) {
    controllers::Plan resumed = resume(changed, cache, now);
    CHECK(describe_plan(resumed) == describe_plan(original.reconcile(ref, cache, now)));
    return check_resumptions(original, ref, std::move(resumed));
  };
  return plan;
}

controllers::Controller with_checked_resumptions(controllers::Controller controller) {
  controller.reconcile = [original = controller](const Ref& ref, const auto& cache, WallTime now) {
    return check_resumptions(original, ref, original.reconcile(ref, cache, now));
  };
  return controller;
}

class History {
 public:
  explicit History(uint64_t seed) : random_(seed) {
    Json set = workload("db");
    set["spec"].update(
        Json::parse(R"({"serviceName": "db", "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {}}],
                                      "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}})"));
    set["spec"]["podManagementPolicy"] = ordered_ ? "OrderedReady" : "Parallel";
    create(set_, set);
    create({Kind::service, set_.key}, Json::parse(R"({"metadata": {"name": "db", "namespace": "n"},
        "spec": {"clusterIP": "None", "selector": {"app": "db"}, "ports": [{"port": 1}]}})"));

    Json deployment = workload("web");
    deployment["spec"]["strategy"] =
        recreate_ ? Json{{"type", "Recreate"}} : Json{{"rollingUpdate", {{"maxSurge", surge}, {"maxUnavailable", 1}}}};
    create(deployment_, deployment);

    create(job_, Json::parse(R"({"metadata": {"name": "job", "namespace": "n"}, "spec": {"completionMode": "Indexed",
        "completions": 3, "parallelism": 3,
        "template": {"spec": {"subdomain": "ranks", "restartPolicy": "Never", "containers": [{"image": "0"}]}}}})"));
    Json ranks = Json::parse(R"({"metadata": {"name": "ranks", "namespace": "n"},
        "spec": {"clusterIP": "None", "selector": {"job-name": "job"}, "ports": [{"port": 1}]}})");
    ranks["spec"]["publishNotReadyAddresses"] = publishes_unready_ranks_;
    create({Kind::service, {"n", "ranks"}}, ranks);

    for_dns_.on_delivery = [this](const Change& change) { note_seen_by_dns(change); };
    for_controllers_.on_request = [this](const ApiRequest& request) { check_request(request); };
    restart_controllers();
  }

  void play() {
    for (int step = 0; step < 40; ++step) {
      disturb();
      scheduler_.advance(random_.between(0s, 1500ms));
    }
    for_controllers_.faulty = false;
    scheduler_.advance(10s);
    check_ranks_against_slices();
    api_.patch(set_, {{"spec", {{"updateStrategy", {{"rollingUpdate", {{"partition", 0}}}}}}}});
    for (const auto& [key, pod] : embedded::Store::Objects(store_.all(Kind::pod))) kubelet_.force_delete(key);
    scheduler_.advance(3min);
    check_convergence();
    check_bounds_of_a_rollout();
  }

 private:
  void create(const Ref& ref, const Json& object) {
    REQUIRE(api_.perform({ApiRequest::Verb::create, ref, std::make_shared<const Json>(object)}).ok());
  }

  void restart_controllers() {
    runner_.emplace(std::vector{with_checked_resumptions(controllers::stateful_set_controller()),
                                with_checked_resumptions(embedded::replica_set_controller()),
                                with_checked_resumptions(embedded::deployment_controller())},
                    controllers::Runner::Options{}, controllers_view_, scheduler_, log_);
  }

  void disturb() {
    const Ref& target = random_.below(2) == 0 ? set_ : deployment_;
    const auto& pods = store_.all(Kind::pod);
    const size_t choice = random_.below(pods.empty() ? 4 : 9);
    const Key pod =
        pods.empty() ? Key() : std::next(pods.begin(), static_cast<ptrdiff_t>(random_.below(pods.size())))->first;
    const Json containers = Json::array({{{"image", std::to_string(random_.below(3))}}});

    if (choice == 0) api_.patch(target, {{"spec", {{"replicas", random_.below(most_replicas + 1)}}}});
    if (choice == 1) api_.patch(target, {{"spec", {{"template", {{"spec", {{"containers", containers}}}}}}}});
    if (choice == 2)
      api_.patch(set_, {{"spec", {{"updateStrategy", {{"rollingUpdate", {{"partition", random_.below(3)}}}}}}}});
    if (choice == 3) restart_controllers();
    if (choice == 4) api_.perform({ApiRequest::Verb::remove, {Kind::pod, pod}});
    if (choice == 5) kubelet_.force_readiness(pod, random_.below(2) == 0);
    if (choice == 6) kubelet_.lose(pod);
    if (choice == 7) kubelet_.force_delete(pod);
    if (choice == 8) api_.patch({Kind::pod, pod}, {{"status", {{"phase", "Failed"}}}});
    scheduler_.advance();
  }

  void note_seen_by_dns(const Change& change) {
    if (change.ref.kind != Kind::pod) return;
    const auto* pod = std::get_if<Pod>(&change.object);
    seen_[change.ref.key.name] = pod != nullptr ? std::optional(*pod) : std::nullopt;
    if (pod == nullptr) return;
    for (const Address& address : pod->addresses) seen_addresses_.insert(address.to_string());
    if (pod->ready) seen_ready_.insert(pod->uid);
  }

  /// Whether a pod that DNS has seen has since been deleted or has finished. The slices may be the first to show that.
  bool has_ended(const std::string& name, const Pod& seen) const {
    const Document current = store_.find({Kind::pod, {"n", name}});
    return !current || pod_from_json(*current).uid != seen.uid || pod_from_json(*current).has_finished();
  }

  void check_names() {
    Lines addresses;
    for (int ordinal = 0; ordinal < most_replicas; ++ordinal) {
      const std::string name = "db-" + std::to_string(ordinal);
      const Decoded reply = rig_.ask.ask(name + ".db.n.svc.z A");
      REQUIRE(reply.answer.size() <= 1);  // I1, since each incarnation has a new address.
      if (!reply.answer.empty()) addresses.push_back(reply.summary());

      // I3
      const std::optional<Pod>& pod = seen_[name];
      const bool serves = pod && pod->ready && !pod->deletion && !pod->has_finished();
      if (pod && reply.summary() == "NXDOMAIN") REQUIRE((!serves || has_ended(name, *pod)));
      if (pod && reply.summary() != "NXDOMAIN") REQUIRE((serves && reply.summary() == pod->addresses[0].to_string()));
      if (!pod) REQUIRE_FALSE(seen_addresses_.contains(reply.summary()));
    }
    // I2
    std::sort(addresses.begin(), addresses.end(), natural_less);
    REQUIRE(rig_.ask("db.n.svc.z A") == (addresses.empty() ? "NXDOMAIN" : join(addresses, ", ")));
    REQUIRE(rig_.ask.ask("db.n.svc.z SRV").answer.size() == addresses.size());
  }

  /// A rank's name has the address of each pod that serves, and of no other pod that DNS has seen.
  void check_ranks() {
    Lines all;
    for (int index = 0; index < rank_count; ++index) {
      const std::string host = "job-" + std::to_string(index);
      const std::string answer = rig_.ask(host + ".ranks.n.svc.z A");
      const auto parts = answer == "NXDOMAIN" ? std::vector<std::string_view>() : split(answer, ", ");
      std::set<std::string> unexplained(parts.begin(), parts.end());
      all.insert(all.end(), parts.begin(), parts.end());
      for (const auto& [name, pod] : seen_) {
        if (!pod || pod->hostname != host || pod->addresses.empty() || pod->has_finished()) continue;
        if (publishes_unready_ranks_ || (pod->ready && !pod->deletion))
          REQUIRE((unexplained.erase(pod->addresses[0].to_string()) == 1 || has_ended(name, *pod)));
      }
      for (const std::string& address : unexplained) REQUIRE_FALSE(seen_addresses_.contains(address));  // I3
    }
    std::sort(all.begin(), all.end(), natural_less);
    REQUIRE(rig_.ask("ranks.n.svc.z A") == (all.empty() ? "NXDOMAIN" : join(all, ", ")));  // I2
  }

  /// At rest, the EndpointSlices alone give the same answers as the Pods.
  void check_ranks_against_slices() {
    ZoneRig from_slices;
    for (const Kind kind : {Kind::service, Kind::endpoint_slice}) {
      for (const auto& [key, object] : store_.all(kind))
        from_slices.put(kind, key.name, object_from_json(kind, *object.get(), Detail::usual));
    }
    for (const std::string name : {"", "job-0.", "job-1.", "job-2."}) {
      for (const char* type : {"A", "SRV"})
        CHECK(rig_.ask(name + "ranks.n.svc.z " + type) == from_slices.ask(name + "ranks.n.svc.z " + type));
    }
  }

  void check_request(const ApiRequest& request) {
    if (request.verb == ApiRequest::Verb::remove)
      REQUIRE_FALSE(request.uid.empty());  // I5. An ApiRequest cannot ask for force.
    if (request.verb != ApiRequest::Verb::create || request.ref.kind != Kind::pod ||
        !request.ref.key.name.starts_with("db-"))
      return;
    const int ordinal = Ordinal::of(request.ref.key.name)->number;
    if (ordered_ && ordinal > 0)
      REQUIRE(seen_ready_.contains(controllers_view_.uids["db-" + std::to_string(ordinal - 1)]));  // I4
  }

  void check_convergence() {
    const Document set = store_.find(set_);
    const int replicas = set->at("spec").at("replicas");
    const Json& status = set->at("status");
    CHECK(status.at("readyReplicas") == replicas);
    CHECK(status.at("updatedReplicas") == replicas);
    CHECK(status.at("currentRevision") == status.at("updateRevision"));
    CHECK(rig_.ask.ask("db.n.svc.z A").answer.size() == static_cast<size_t>(replicas));
    const Document deployment = store_.find(deployment_);
    const int web_replicas = deployment->at("spec").at("replicas");
    for (const char* count : {"replicas", "updatedReplicas", "availableReplicas"})
      CHECK(deployment->at("status").at(count) == web_replicas);
    CHECK(store_.all(Kind::pod).size() == static_cast<size_t>(replicas + web_replicas + rank_count));
    CHECK(rig_.ask.ask("ranks.n.svc.z A").answer.size() == rank_count);
  }

  /// Views still lag and writes still fail, but the pods are left in peace.
  void check_bounds_of_a_rollout() {
    for_controllers_.faulty = true;
    const int replicas = store_.find(deployment_)->at("spec").at("replicas");
    api_.patch(deployment_, Json::parse(R"({"spec": {"template": {"spec": {"containers": [{"image": "last"}]}}}})"));
    for (int tick = 0; tick < 400; ++tick) {
      scheduler_.advance(50ms);
      int alive = 0;
      int ready = 0;
      std::set<std::string> images;
      for (const auto& [key, stored] : store_.all(Kind::pod)) {
        if (!key.name.starts_with("web-")) continue;
        const Document object = stored.get();
        const Pod pod = pod_from_json(*object);
        alive += pod.deletion ? 0 : 1;
        ready += pod.ready && !pod.deletion ? 1 : 0;
        images.insert(object->at("spec").at("containers").dump());
      }
      REQUIRE(alive <= replicas + (recreate_ ? 0 : surge));
      REQUIRE((recreate_ ? images.size() <= 1 : ready >= replicas - 1));
    }
    scheduler_.advance(3min);
    check_convergence();
  }

  /// Passes everything on, and notes which incarnation of each pod the controllers know.
  struct Tap final : Source, Observer {
    explicit Tap(Source& from) : inner(from) {}
    Handle watch(const WatchSpec& subscription, Observer& to) override {
      if (subscription.kind != Kind::pod) return inner.watch(subscription, to);
      observer = &to;
      return inner.watch(subscription, *this);
    }
    Handle send(const ApiRequest& request, OnResult done) override { return inner.send(request, std::move(done)); }
    void on_change(Change change) override {
      if (const auto* pod = std::get_if<Pod>(&change.object)) uids[change.ref.key.name] = pod->uid;
      observer->on_change(std::move(change));
    }
    void on_batch_end() override { observer->on_batch_end(); }
    void on_health(const WatchSpec& subscription, Health health) override { observer->on_health(subscription, health); }

    Source& inner;
    Observer* observer = nullptr;
    std::map<std::string, std::string> uids;
  };

  static std::vector<controllers::Controller> surroundings() {
    auto all = embedded::garbage_collectors();
    all.push_back(embedded::endpoint_slice_controller());
    all.push_back(embedded::job_controller());
    return all;
  }

  Random random_;
  bool ordered_ = random_.below(3) != 0;
  bool recreate_ = random_.below(3) == 0;
  bool publishes_unready_ranks_ = random_.below(2) == 0;
  Ref job_{Kind::job, {"n", "job"}};
  Ref set_{Kind::stateful_set, {"n", "db"}};
  Ref deployment_{Kind::deployment, {"n", "web"}};
  SimulatedScheduler scheduler_;
  Log log_ = Log::discarding();
  embedded::Store store_{scheduler_};
  embedded::Api api_{store_, scheduler_, random_, log_};
  embedded::Kubelet kubelet_{{}, nullptr, api_, store_, scheduler_, log_};
  controllers::Runner others_{surroundings(), {}, api_, scheduler_, log_};

  UnreliableSource for_dns_{api_, scheduler_, random_};
  UnreliableSource for_controllers_{api_, scheduler_, random_};
  ZoneRig rig_{{.pod_records = watch::PodRecords::on}};
  cluster::Publishers publishers_{{rig_.publisher}};
  cluster::Feed feed_{{}, for_dns_, publishers_, scheduler_, log_, [this] {
                        check_names();
                        check_ranks();
                        gate_.release();
                      }};
  cluster::ReadinessGate gate_{for_controllers_, feed_};
  Tap controllers_view_{gate_};
  std::optional<controllers::Runner> runner_;

  std::map<std::string, std::optional<Pod>> seen_;
  std::set<std::string> seen_addresses_;
  std::set<std::string> seen_ready_;
};

}  // namespace

TEST_CASE("random histories keep the invariants, and converge") {
  const uint64_t seeds = parse_integer<uint64_t>(Environment::of_this_process().get("SIMULATION_SEEDS")).value_or(20);
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    INFO("seed " << seed);
    History(seed).play();
  }
}
