#include "support/assisted_cluster.hpp"

using namespace rollcall;
using namespace rollcall::test;
using namespace rollcall::watch;

TEST_CASE("healing needs evidence that a revision is bad") {
  AssistedCluster cluster;
  cluster.add_set("db", 3);
  const auto fail = [&](const Names& names) {
    for (const std::string& name : names) cluster.kubelet.force_readiness({"n", name}, false);
  };

  SECTION("opting in while all are down evicts none") {
    cluster.assist.reset();
    cluster.add_set("new", 3);
    fail({"new-0", "new-1", "new-2"});
    cluster.push("new", "second");
    cluster.restart_assist();
    CHECK(cluster.run(1h).empty());
  }
  SECTION("members of an in-between revision that have worked go late, and one at a time") {
    cluster.annotate("db", "pause-after", "2");
    cluster.push("db", "second");
    CHECK(cluster.run() == Names{"db-2", "db-1"});
    fail({"db-1", "db-2"});
    cluster.push("db", "third");
    CHECK(cluster.run(115s).empty());
    CHECK(cluster.run(10s) == Names{"db-1"});
    CHECK(cluster.run(15s) == Names{"db-2"});
  }
  SECTION("an undo heals a revision that crashed after it completed, though no member is ready without the others") {
    cluster.push("db", "second");
    CHECK(cluster.run().size() == 3);
    fail({"db-0", "db-1", "db-2"});
    cluster.annotate("db", "pause-after", "1");
    cluster.push("db", "first");
    CHECK(cluster.run(15s) == Names{"db-0"});
    fail({"db-0"});
    CHECK(cluster.run(50s).empty());
    CHECK(cluster.run() == Names{"db-1", "db-2"});
  }
  SECTION("an undo replaces a canary that is ready, or that never settles") {
    cluster.annotate("db", "pause-after", "1");
    cluster.annotate("db", "settled-probe", "http://:80/");
    cluster.push("db", "second");
    CHECK(cluster.run() == Names{"db-2"});
    if (GENERATE(false, true)) cluster.lagging = {"db-2"};
    cluster.run(10s);
    cluster.push("db", "first");
    CHECK(cluster.run() == Names{"db-2"});
  }
  SECTION("a set that never started is mended by a new template") {
    cluster.add_set("new", 2, "Parallel", "bad");
    cluster.push("new", "first");
    CHECK(cluster.run(15min) == Names{"new-0", "new-1"});
  }
}

TEST_CASE("the leader goes last, and in doubt nobody goes") {
  AssistedCluster cluster;
  cluster.add_set("db", 3);

  SECTION("a selector that matches nobody") {
    cluster.annotate("db", "update-last", "role=leader");
    cluster.push("db", "second");
    CHECK(cluster.run().empty());
    CHECK(cluster.event("NoLeader").ends_with("no member matches update-last"));
  }
  SECTION("a probe, which is asked again just before the eviction") {
    cluster.leader = "db-2";
    cluster.annotate("db", "leader-probe", "http://:80/");
    cluster.run(10500ms);
    cluster.leader = "db-1";
    cluster.push("db", "second");
    const Names order = cluster.run();
    REQUIRE(order.size() == 3);
    CHECK(order.back() == "db-1");
  }
  SECTION("a probe that gets no answer, or may not be sent") {
    cluster.silent = {"db-2"};
    cluster.annotate("db", "leader-probe", "http://:80/");
    cluster.push("db", "second");
    CHECK(cluster.run().empty());
    CHECK(cluster.progress("db").waiting_for == "db-2 to answer leader-probe (timed out)");
    cluster.annotate("db", "leader-probe", "http://:22/");
    CHECK(cluster.run().empty());
    CHECK(cluster.event("ProbeFailed").ends_with("no container declares port 22"));
  }
  SECTION("in a group, the leader's set") {
    cluster.add_set("other", 2);
    cluster.leader = "db-2";
    for (const char* name : {"db", "other"}) {
      cluster.annotate(name, "rollout-group", "all");
      cluster.annotate(name, "leader-probe", "http://:80/");
      cluster.push(name, "second");
    }
    CHECK(cluster.run() == Names{"other-1", "other-0", "db-1", "db-0", "db-2"});
  }
  SECTION("a member goes only once its hook agrees") {
    cluster.refusing = {"db-2"};
    cluster.annotate("db", "before-evict", "http://:80/");
    cluster.push("db", "second");
    CHECK(cluster.run(9s).empty());
    CHECK(std::ranges::count(cluster.hooked, "db-2") >= 3);
    CHECK(cluster.progress("db").waiting_for == "db-2 to pass before-evict (HTTP 503)");
    cluster.refusing.clear();
    CHECK(cluster.run().size() == 3);
  }
  SECTION("after a scale-down the rest must pass settled-probe anew") {
    cluster.annotate("db", "settled-probe", "http://:80/");
    cluster.run(1s);
    cluster.lagging = {"db-0"};
    cluster.api.patch(cluster.set("db"), {{"spec", {{"replicas", 2}}}});
    cluster.push("db", "second");
    CHECK(cluster.run().empty());
    cluster.lagging.clear();
    CHECK(cluster.run() == Names{"db-1", "db-0"});
  }
}

TEST_CASE("the drain guard") {
  AssistedCluster cluster;
  cluster.add_set("db", 3);
  cluster.annotate("db", "settled-probe", "http://:80/");
  cluster.run(10s);
  const auto count_budgets = [&] {
    cluster.run(10s);
    return cluster.store.all(Kind::disruption_budget).size();
  };

  SECTION("a second member goes only when the first has settled") {
    CHECK(cluster.drain("db-0"));
    cluster.run(8s);
    CHECK(cluster.at(cluster.pod("db-0"), "/status/conditions/0/status") == "True");
    CHECK_FALSE(cluster.drain("db-1"));
    cluster.run(8s);
    CHECK(cluster.drain("db-1"));
  }
  SECTION("if assist stops just after a replacement, it still refuses what a plain budget would") {
    cluster.push("db", "second");
    CHECK(cluster.run(GENERATE(2s, 5s)) == Names{"db-2"});
    cluster.assist.reset();
    cluster.run(1min);
    cluster.kubelet.force_readiness({"n", "db-0"}, false);
    CHECK_FALSE(cluster.drain("db-2"));
    CHECK(cluster.drain("db-0"));
  }
  SECTION("with a larger allowance, a pod that is down or unsettled counts once") {
    cluster.api.patch(cluster.set("db"), {{"spec", {{"replicas", 5}}}});
    cluster.annotate("db", "max-unavailable", "2");
    cluster.run(1min);
    cluster.kubelet.force_readiness({"n", "db-0"}, false);
    cluster.run(3s);
    if (GENERATE(false, true)) cluster.kubelet.force_readiness({"n", "db-0"}, true);
    cluster.run(3s);
    CHECK(cluster.drain("db-1"));
    CHECK_FALSE(cluster.drain("db-2"));
  }
  SECTION("pods stay guarded when their StatefulSet is deleted without them, until they are gone") {
    const bool is_group = GENERATE(false, true);
    if (is_group) {
      cluster.add_set("other", 2);
      for (const char* name : {"db", "other"}) cluster.annotate(name, "rollout-group", "all");
    }
    cluster.run(1min);
    cluster.api.perform({ApiRequest::Verb::remove, cluster.set("db")});
    cluster.run(1min);
    CHECK(cluster.drain("db-0") == is_group);
    cluster.run(1min);
    CHECK_FALSE(cluster.drain("db-1"));
    if (!is_group) cluster.kubelet.force_delete({"n", "db-0"});
    for (const char* name : {"db-1", "db-2"}) cluster.kubelet.force_delete({"n", name});
    cluster.run(10s);
    CHECK(count_budgets() == (is_group ? 1 : 0));
    CHECK(cluster.drain("other-0") == is_group);
  }
  SECTION("joining or leaving a group never leaves a pod without a budget") {
    cluster.add_set("other", 3);
    cluster.annotate("other", "rollout-group", "all");
    cluster.kubelet.force_readiness({"n", "db-0"}, false);
    cluster.view.faulty = true;
    for (const Json& group : {Json("all"), Json(), Json("all"), Json("another")}) {
      cluster.annotate("db", "rollout-group", group);
      for (int step = 0; step < 2000; ++step) {
        cluster.run(5ms);
        REQUIRE_FALSE(cluster.drain("db-1"));
      }
      CHECK(count_budgets() == (group == "all" ? 1 : 2));
    }
  }
  SECTION("a StatefulSet that has its owner's budget from the start is told which budget protects it") {
    cluster.create({Kind::disruption_budget, {"n", "own"}},
                   {{"spec", {{"selector", {{"matchLabels", {{"app", "new"}}}}}, {"maxUnavailable", 1}}}});
    cluster.add_set("new", 3);
    CHECK(cluster.event("NoDrainGuard") ==
          "new has no drain guard, because the PodDisruptionBudget own protects all its pods");
    CHECK(cluster.progress("new").budget_note == cluster.event("NoDrainGuard"));
    CHECK(cluster.event("DrainGuardRemoved").empty());
  }
  SECTION("a lagging member may go, and no other") {
    cluster.lagging = {"db-1"};
    cluster.run(10s);
    CHECK_FALSE(cluster.drain("db-0"));
    CHECK(cluster.drain("db-1"));
  }
  SECTION("a probe that fails everywhere frees nobody") {
    cluster.silent = {"db-0", "db-1", "db-2"};
    cluster.run(10s);
    CHECK_FALSE(cluster.drain("db-0"));
  }
  SECTION("a malformed annotation does not remove it") {
    cluster.annotate("db", "rollout", "True");
    CHECK(count_budgets() == 1);
  }
  SECTION("a member that lags after a rollout is reported") {
    cluster.lagging = {"db-1"};
    cluster.run(10s);
    CHECK(cluster.progress("db").waiting_for == "db-1 to pass settled-probe (HTTP 503)");
  }
  SECTION("a single replica is not trapped") {
    cluster.api.patch(cluster.set("db"), {{"spec", {{"replicas", 1}}}});
    CHECK(count_budgets() == 0);
  }
  SECTION("a group loses one zone at a time, and its rollout still takes several members of one") {
    cluster.add_set("other", 3);
    for (const char* name : {"db", "other"}) cluster.annotate(name, "rollout-group", "all");
    cluster.annotate("db", "max-unavailable", "2");
    CHECK(count_budgets() == 1);
    cluster.push("db", "second");
    CHECK(cluster.run(5s) == Names{"db-2", "db-1"});
    CHECK_FALSE(cluster.drain("other-0"));
  }
  SECTION("it gives way to the user's budget, and goes with an opt-out") {
    cluster.create({Kind::disruption_budget, {"n", "own"}},
                   {{"spec", {{"selector", Json::object()}, {"maxUnavailable", 2}}}});
    CHECK(count_budgets() == 1);
    CHECK_FALSE(cluster.event("DrainGuardRemoved").empty());
    CHECK((cluster.drain("db-0") && cluster.drain("db-1") && !cluster.drain("db-2")));
    cluster.api.perform({ApiRequest::Verb::remove, {Kind::disruption_budget, {"n", "own"}}});
    CHECK(count_budgets() == 1);
    cluster.annotate("db", "settled-probe", nullptr);
    cluster.annotate("db", "rollout", nullptr);
    CHECK(count_budgets() == 0);
  }
  SECTION("a drain that carries a canary past its pause gets a warning") {
    cluster.annotate("db", "pause-after", "1");
    cluster.push("db", "second");
    CHECK(cluster.run() == Names{"db-2"});
    CHECK(cluster.event("PauseOverrun").empty());
    CHECK(cluster.drain("db-0"));
    cluster.run(1min);
    CHECK(cluster.event("PauseOverrun").starts_with("2 of 3"));
  }
}

TEST_CASE("a rollout that 0.3.0 left half done is taken over") {
  AssistedCluster cluster;
  cluster.add_set("db", 3);
  cluster.push("db", "second");
  REQUIRE(cluster.run(5s) == Names{"db-2"});
  cluster.assist.reset();
  // The budget names only the settled pods, and the progress has no notes.
  const Ref guard{Kind::disruption_budget, {"n", "db-drain-guard"}};
  cluster.api.patch(guard, Json::parse(R"({"metadata": {"annotations": null}, "spec": {"minAvailable": 2, "selector":
      {"matchExpressions": [{"key": "statefulset.kubernetes.io/pod-name", "operator": "In", "values": ["db-0", "db-1"]}]}}})"));
  const Json stored{{"for", {cluster.at(cluster.set("db"), "/metadata/uid"), 2, ""}},
                    {"since", format_timestamp(cluster.scheduler.wall_time() - 1min)},
                    {"state", "rolling"},
                    {"updated", 1},
                    {"waitingFor", "db-2 to be ready"}};
  cluster.api.patch({Kind::controller_revision, {"n", cluster.at(cluster.set("db"), "/status/updateRevision")}},
                    {{"metadata", {{"annotations", {{"rollcall.dev/progress", stored.dump()}}}}}});
  const Json uid = cluster.at(guard, "/metadata/uid");

  cluster.restart_assist();
  CHECK(cluster.run(5s).empty());
  CHECK(format_timestamp(cluster.progress("db").since) == stored["since"].get<std::string>());
  CHECK_FALSE(cluster.drain("db-2"));
  CHECK(cluster.run() == Names{"db-1", "db-0"});
  CHECK(cluster.at(guard, "/metadata/uid") == uid);
  CHECK(cluster.at(guard, "/spec/selector/matchExpressions/0/values").size() == 3);
  CHECK(cluster.at(guard, "/spec/minAvailable") == 2);
}

TEST_CASE("progress that 0.2 stored is still read") {
  const Json set =
      Json::parse(R"({"metadata": {"uid": "u", "generation": 2, "annotations": {"rollcall.dev/pause-after": "1"}}})");
  Json revision;
  revision["metadata"]["annotations"]["rollcall.dev/progress"] =
      R"({"for":["u",2,"1"],"since":"2026-01-02T03:04:05Z","state":"paused","updated":1,"waitingFor":""})";
  CHECK(Progress::read(Field(set), Field(revision)).value().state == Progress::State::paused);
}
