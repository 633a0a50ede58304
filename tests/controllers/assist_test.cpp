#include "base/text.hpp"
#include "support/assisted_cluster.hpp"

using namespace rollcall;
using namespace rollcall::test;
using namespace rollcall::watch;

TEST_CASE("assist rolls a set as its annotations ask") {
  AssistedCluster cluster;
  cluster.add_set("db", 4);
  CHECK(cluster.run().empty());
  const auto label = [&](const std::string& pod, const std::string& role) {
    cluster.api.patch({Kind::pod, {"n", pod}}, {{"metadata", {{"labels", {{"role", role}}}}}});
  };

  SECTION("the leader goes last, whoever that is by then") {
    cluster.annotate("db", "update-last", "role=leader");
    label("db-3", "leader");
    cluster.push("db", "second");
    CHECK(cluster.run(8s) == Names{"db-2"});
    CHECK(cluster.progress("db").waiting_for.starts_with("the TTL of db-2's name"));
    label("db-3", "follower");
    label("db-1", "leader");
    CHECK(cluster.run() == Names{"db-3", "db-0", "db-1"});
    CHECK(cluster.progress("db").state == Progress::State::complete);
  }
  SECTION("a canary limits the allowance, and a pause never stalls") {
    cluster.annotate("db", "max-unavailable", "75%");
    cluster.annotate("db", "pause-after", "1");
    cluster.push("db", "second");
    CHECK(cluster.run(1h) == Names{"db-3"});
    CHECK(cluster.progress("db").state == Progress::State::paused);
    cluster.annotate("db", "pause-after", nullptr);
    CHECK(cluster.run(8s) == Names{"db-2", "db-1", "db-0"});
  }
  SECTION("minReadySeconds is honoured") {
    cluster.api.patch(cluster.set("db"), {{"spec", {{"minReadySeconds", 60}}}});
    cluster.push("db", "second");
    CHECK(cluster.run(55s) == Names{"db-3"});
    CHECK(cluster.run(20s) == Names{"db-2"});
  }
  SECTION("a bad canary stalls, and reverting replaces only it, although the status names an older revision") {
    cluster.push("db", "second");
    CHECK(cluster.run().size() == 4);
    cluster.annotate("db", "pause-after", "1");
    cluster.push("db", "bad");
    CHECK(cluster.run(15min) == Names{"db-3"});
    CHECK(cluster.progress("db").state == Progress::State::stalled);
    CHECK(cluster.event("RolloutStalled").ends_with("db-3 to be ready"));
    cluster.kubelet.force_readiness({"n", "db-0"}, false);
    cluster.push("db", "second");
    CHECK(cluster.run() == Names{"db-3"});
  }
  SECTION("a member that is recovering on the last good revision is left alone, and so are the others") {
    cluster.kubelet.force_readiness({"n", "db-1"}, false);
    cluster.run(5s);
    cluster.push("db", "second");
    CHECK(cluster.run().empty());
    CHECK(cluster.progress("db").waiting_for.ends_with("left to recover"));
  }
  SECTION("a new leader waits out a whole TTL") {
    cluster.restart_assist();
    cluster.push("db", "second");
    CHECK(cluster.run(10s).empty());
    CHECK(cluster.run(6s) == Names{"db-3"});
  }
  SECTION("a group rolls one set at a time") {
    cluster.add_set("cache", 2);
    for (const char* name : {"db", "cache"}) cluster.annotate(name, "rollout-group", "all");
    cluster.run(10s);
    cluster.push("db", "second");
    CHECK(cluster.run(8s) == Names{"db-3"});
    cluster.push("cache", "second");
    CHECK(cluster.run() == Names{"db-2", "db-1", "db-0", "cache-1", "cache-0"});
  }
  SECTION("a malformed annotation stops it") {
    const auto [key, value] = GENERATE(table<std::string, std::string>({{"max-unavailable", "0"},
                                                                        {"pause-after", "-1"},
                                                                        {"update-last", "a in ("},
                                                                        {"update-lst", "a=b"},
                                                                        {"leader-probe", "http://example.org:80/"},
                                                                        {"settled-probe", "http://:80/ ("},
                                                                        {"before-evict", "http://:80/ ok"},
                                                                        {"claim-sizes", "data=2GB"},
                                                                        {"claim-sizes", "data=20"},
                                                                        {"claim-sizes", "wal=2Gi"}}));
    cluster.annotate("db", key, value);
    cluster.push("db", "second");
    CHECK(cluster.run().empty());
    CHECK(cluster.event("InvalidAnnotation").find(key) != std::string::npos);
  }
}

TEST_CASE("assist grows bound claims one at a time, and stops at a failure") {
  AssistedCluster cluster;
  cluster.add_set("db", 4);
  const auto claim = [](int ordinal) { return Ref{Kind::claim, {"n", "data-db-" + std::to_string(ordinal)}}; };
  const auto report = [&](int ordinal, const std::string& capacity, const std::string& condition = "") {
    const Json conditions = Json::array({{{"type", condition},
                                          {"status", "True"},
                                          {"message", "no room"},
                                          {"lastTransitionTime", format_timestamp(cluster.scheduler.wall_time())}}});
    cluster.api.patch(
        claim(ordinal),
        {{"status", {{"phase", "Bound"}, {"capacity", {{"storage", capacity}}}, {"conditions", conditions}}}});
  };
  const auto requests_after = [&](Duration time) {
    cluster.run(time);
    Names sizes;
    for (int ordinal = 0; ordinal < 4; ++ordinal)
      sizes.push_back(cluster.at(claim(ordinal), "/spec/resources/requests/storage"));
    return join(sizes, " ");
  };
  report(0, "2048Mi");
  report(1, "1Gi");
  report(2, "1Gi");
  cluster.annotate("db", "claim-sizes", "data=2G");
  CHECK(requests_after(5min) == "1Gi 2G 1Gi 1Gi");
  report(1, "1Gi", "ControllerResizeError");
  CHECK(requests_after(5min) == "1Gi 2G 1Gi 1Gi");
  CHECK(cluster.event("ResizeFailed").ends_with("no room"));
  report(1, "1Gi", "FileSystemResizePending");
  CHECK(requests_after(1min) == "1Gi 2G 1Gi 1Gi");
  CHECK(requests_after(2min) == "1Gi 2G 2G 1Gi");
  CHECK(cluster.event("RestartNeeded").ends_with("restart db-1 to finish"));
  report(2, "2G");
  CHECK(requests_after(1min) == "1Gi 2G 2G 1Gi");
  report(3, "1Gi");
  CHECK(requests_after(1min) == "1Gi 2G 2G 2G");
  cluster.annotate("db", "claim-sizes", "data=1Mi");
  CHECK(requests_after(1min) == "1Gi 2G 2G 2G");
}
