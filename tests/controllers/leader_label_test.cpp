#include "support/assisted_cluster.hpp"

using namespace rollcall;
using namespace rollcall::test;
using namespace rollcall::watch;

TEST_CASE("the leader's label is on the pod that passes leader-probe, and on no other") {
  AssistedCluster cluster;
  cluster.add_set("db", 3);
  cluster.leader = "db-1";
  cluster.annotate("db", "leader-probe", "http://:80/leader");
  cluster.annotate("db", "settled-probe", "http://:80/settled");
  const auto labelled = [&] {
    Names names;
    for (const auto& [key, object] : cluster.store.all(Kind::pod)) {
      if (pod_from_json(*object.get()).labels.find("rollcall.dev/leader")) names.push_back(key.name);
    }
    return names;
  };
  const auto labelled_after = [&](Duration time) {
    cluster.run(time);
    return labelled();
  };
  cluster.view.on_delivery = [&](const Change&) { REQUIRE(labelled().size() <= 1); };
  REQUIRE(labelled_after(10s + GENERATE(0ms, 700ms, 1400ms)) == Names{"db-1"});

  SECTION("it follows a handover") {
    cluster.leader = "db-0";
    CHECK(labelled_after(5s) == Names{"db-0"});
  }
  SECTION("an unresponsive pod loses it") {
    cluster.silent = {"db-1"};
    cluster.leader = "db-2";
    CHECK(labelled_after(8s) == Names{"db-2"});
  }
  SECTION("an unready pod loses it") {
    cluster.kubelet.force_readiness({"n", "db-1"}, false);
    CHECK(labelled_after(3s).empty());
  }
  SECTION("a second claimant does not take it, even when assist restarts") {
    cluster.second_leader = "db-0";
    CHECK(labelled_after(10s) == Names{"db-1"});
    const Json version = cluster.at(cluster.pod("db-1"), "/metadata/resourceVersion");
    cluster.restart_assist();
    CHECK(labelled_after(10s) == Names{"db-1"});
    CHECK(cluster.at(cluster.pod("db-1"), "/metadata/resourceVersion") == version);
  }
  SECTION("it goes with the annotation") {
    cluster.annotate("db", "leader-probe", nullptr);
    CHECK(labelled_after(3s).empty());
  }
  cluster.view.on_delivery = [](const Change&) {};
}
