#include "controllers/leadership/election.hpp"
#include "controllers/leadership/rival_watch.hpp"
#include "support/simulated_cluster.hpp"

using namespace rollcall;
using namespace rollcall::controllers;

namespace {

/// A way to the cluster that can be cut.
struct Connection final : Source {
  explicit Connection(test::SimulatedCluster& to) : cluster(to) {}

  Handle watch(const WatchSpec& spec, Observer& observer) override { return cluster.api.watch(spec, observer); }
  Handle send(const ApiRequest& request, OnResult done) override {
    if (!is_cut) return cluster.api.send(request, std::move(done));
    return cluster.scheduler.after(failure_delay, [done = std::move(done)] { done({0, nullptr, "no route"}); });
  }

  test::SimulatedCluster& cluster;
  bool is_cut = false;
  Duration failure_delay = 1s;
};

struct TwoCandidates : test::SimulatedCluster {
  const Ref lease{Kind::lease, {"n", "lease"}};
  Connection first_connection{*this};
  Election first{lease.key, "first", first_connection, scheduler, logged.log, [] {}};
  Election second{lease.key, "second", api, scheduler, logged.log, [] {}};
};

struct WatchedCluster : test::SimulatedCluster {
  RivalWatch::Verdict after(Duration wait) {
    scheduler.advance(wait);
    return rivals.verdict();
  }
  void renew_manager_lease(const std::string& holder) {
    const Json lease{{"spec",
                      {{"holderIdentity", holder},
                       {"leaseDurationSeconds", 15},
                       {"renewTime", format_timestamp(scheduler.wall_time())}}}};
    if (!store.find(manager)) create(manager, lease);
    api.patch(manager, lease);
  }
  void write_status_as(const std::string& writer) {
    const Json entry{{"subresource", "status"}, {"manager", writer}, {"time", format_timestamp(scheduler.wall_time())}};
    api.patch(canary, {{"metadata", {{"managedFields", Json::array({entry})}}}});
  }

  const Ref canary{Kind::stateful_set, {"n", "canary"}};
  const Ref manager{Kind::lease, {"kube-system", "kube-controller-manager"}};
  Connection connection{*this};
  RivalWatch rivals{canary.key, "us", connection, scheduler, logged.log, [] {}};
};

using Verdict = RivalWatch::Verdict;

}  // namespace

TEST_CASE_METHOD(TwoCandidates, "a leader that renews its Lease keeps it") {
  scheduler.advance(5min);
  CHECK(first.is_leader());
  CHECK_FALSE(second.is_leader());
  CHECK(at(lease, "/spec/leaseTransitions") == 0);
}

TEST_CASE_METHOD(TwoCandidates, "a leader that is cut off stands down well before another takes over") {
  scheduler.advance(3s);
  first_connection.is_cut = true;
  Duration without_leader{};
  for (int tick = 0; tick < 300; ++tick) {
    scheduler.advance(100ms);
    REQUIRE_FALSE((first.is_leader() && second.is_leader()));
    if (!first.is_leader() && !second.is_leader()) without_leader += 100ms;
  }
  CHECK(second.is_leader());
  CHECK(without_leader >= 5s);
  CHECK(at(lease, "/spec/leaseTransitions") == 1);
  CHECK(logged.text == "cannot hold Lease n/lease: no route\n");

  first_connection.is_cut = false;
  scheduler.advance(1min);
  CHECK_FALSE(first.is_leader());
}

TEST_CASE_METHOD(test::SimulatedCluster, "the end of leadership is reported on time, even while a request hangs") {
  Connection connection(*this);
  std::optional<Election> election;
  bool is_told_to_lead = false;
  election.emplace(Key{"n", "lease"}, "us", connection, scheduler, logged.log,
                   [&] { is_told_to_lead = election->is_leader(); });
  scheduler.advance(3s);
  REQUIRE(is_told_to_lead);
  connection.is_cut = true;
  connection.failure_delay = 1h;
  scheduler.advance(10s);
  CHECK_FALSE(is_told_to_lead);
}

TEST_CASE_METHOD(TwoCandidates, "a leader that resigns is replaced at the next attempt") {
  scheduler.advance(3s);
  bool resigned = false;
  first.resign([&] { resigned = true; });
  CHECK_FALSE(first.is_leader());
  scheduler.advance(2s);
  CHECK(resigned);
  CHECK(second.is_leader());
}

TEST_CASE_METHOD(WatchedCluster, "an answer to the canary shows a rival, until a minute has passed without one") {
  CHECK(after(2s) == Verdict::unsure);
  CHECK(after(2s) == Verdict::clear);
  api.patch(canary, {{"status", {{"observedGeneration", at(canary, "/metadata/generation")}}}});
  CHECK(after(0s) == Verdict::rival);
  CHECK(after(59s) == Verdict::rival);
  CHECK(after(12s) == Verdict::clear);
}

TEST_CASE_METHOD(WatchedCluster, "a status that someone else wrote shows a rival, and our own does not") {
  after(4s);
  write_status_as("us");
  CHECK(after(1s) == Verdict::clear);
  write_status_as("kube-controller-manager");
  CHECK(after(0s) == Verdict::rival);
  CHECK_THAT(logged.text, has("kube-controller-manager wrote the status of n/canary"));
}

TEST_CASE_METHOD(WatchedCluster, "silence proves nothing while kube-controller-manager is down or has just started") {
  renew_manager_lease("");
  CHECK(after(1min) == Verdict::unsure);
  renew_manager_lease("new");
  CHECK(after(10s) == Verdict::unsure);
  renew_manager_lease("new");
  CHECK(after(8s) == Verdict::clear);
}

TEST_CASE_METHOD(WatchedCluster, "silence proves nothing while the canary cannot be written") {
  connection.is_cut = true;
  CHECK(after(1min) == Verdict::unsure);
  connection.is_cut = false;
  CHECK(after(10s) == Verdict::clear);
}
