#include "server/cluster/feed.hpp"

#include "support/catch.hpp"
#include "support/zone_rig.hpp"

using namespace rollcall;
using namespace rollcall::test;
using watch::Health;
using watch::Kind;

namespace {

/// The slice says that db-0 is ready, and its Pod says that it is not.
struct Rig : ZoneRig, watch::Source {
  Rig() : ZoneRig({.pod_records = watch::PodRecords::on}) {
    watch::Service db = make_service();
    db.selector = {{"app", "db"}};
    watch::EndpointSlice lagging{"db"};
    lagging.endpoints.push_back({ip("10.0.0.1"), true, "db-0", "db-0", watch::digest_uid("u")});
    const watch::Pod pod{
        {.uid = "u", .labels = {{"app", "db"}, {watch::label::pod_name, "db-0"}}}, "db-0", "db", {ip("10.0.0.1")}};
    feed.on_change({{Kind::service, {"n", "db"}}, db});
    feed.on_change({{Kind::endpoint_slice, {"n", "db"}}, lagging});
    feed.on_change({{Kind::pod, {"n", "db-0"}}, pod});
    set({Kind::namespace_object, Kind::service, Kind::endpoint_slice}, Health::live);
  }

  Handle watch(const watch::WatchSpec& spec, watch::Observer& observer) override {
    if (spec.kind == Kind::pod && spec.selector.matches({{watch::label::job_index, "0"}})) job_pods = &observer;
    return nullptr;
  }
  Handle send(const watch::ApiRequest& /*request*/, OnResult /*done*/) override { return nullptr; }

  void set(std::initializer_list<Kind> kinds, Health health) {
    for (const Kind kind : kinds) {
      feed.on_health({kind}, health);
      if (kind == Kind::pod) job_pods->on_health({kind}, health);
    }
  }
  std::string after(Duration wait) {
    ask.scheduler.advance(wait);
    feed.on_batch_end();
    return ask("db-0.db.n.svc.z A");
  }

  watch::Observer* job_pods = nullptr;
  cluster::Publishers publishers{{publisher}};
  cluster::Feed feed{{}, *this, publishers, ask.scheduler, ask.logged.log};
};

}  // namespace

TEST_CASE_METHOD(Rig, "slices take over when only the pod watch has failed for 30 s") {
  CHECK(after(1s) == "SERVFAIL");
  set({Kind::pod}, Health::live);
  CHECK(after(1min) == "NXDOMAIN");
  set({Kind::pod}, Health::failing);
  CHECK(after(29s) == "NXDOMAIN");
  CHECK(after(1s) == "10.0.0.1");
  set({Kind::pod}, Health::live);
  CHECK(after(1s) == "NXDOMAIN");
}

TEST_CASE_METHOD(Rig, "an outage of every watch freezes the answers") {
  set({Kind::pod}, Health::live);
  set({Kind::pod, Kind::endpoint_slice}, Health::failing);
  CHECK(after(1h) == "NXDOMAIN");
  CHECK(feed.current_as_of() == ask.scheduler.wall_time() - 1h);
}

TEST_CASE_METHOD(Rig, "a deleted member is remembered for as long as a slice lists it") {
  set({Kind::pod}, Health::live);
  feed.on_change({{Kind::pod, {"n", "db-0"}}, watch::Gone{}});
  CHECK(after(1h) == "NXDOMAIN");
}

TEST_CASE("of two incarnations in slices, the later slice's answers") {
  ZoneRig rig;
  rig.service("db");
  for (const auto& [version, address] : {std::pair{9U, "10.0.0.2"}, {5U, "10.0.0.1"}}) {
    watch::EndpointSlice slice{.service = "db", .version = version};
    slice.endpoints.push_back({ip(address), true, "db-0", "db-0", watch::digest_uid(address)});
    rig.put(Kind::endpoint_slice, address, slice);
  }
  CHECK(rig.ask("db-0.db.n.svc.z A") == "10.0.0.2");
}

TEST_CASE_METHOD(Rig, "after a restore, pods with versions that were seen before are waited for again") {
  set({Kind::pod}, Health::live);
  watch::Pod pod{{.version = 400, .labels = {{watch::label::pod_name, "db-1"}}}};
  feed.on_change({{Kind::pod, {"n", "db-1"}}, pod});
  feed.on_rewind(Kind::pod, 100);
  feed.on_batch_end();
  pod.version = 101;
  CHECK(feed.has_yet_to_publish(pod));
}

TEST_CASE_METHOD(Rig, "a Job's pod does not vouch for older pods of StatefulSets") {
  set({Kind::pod}, Health::live);
  job_pods->on_change({{Kind::pod, {"n", "j-0-bcdfg"}}, watch::Pod{{.version = 400}}});
  job_pods->on_batch_end();
  CHECK(feed.has_yet_to_publish({{.version = 399, .labels = {{watch::label::pod_name, "db-1"}}}}));
}

TEST_CASE_METHOD(Rig, "a pod's name can pass from one Pod watch to the other, whichever lags") {
  set({Kind::pod}, Health::live);
  const watch::Ref ref{Kind::pod, {"n", "db-0"}};
  watch::Pod pod{
      {.uid = "v", .labels = {{"app", "db"}, {watch::label::job_index, "0"}}}, "db-0", "db", {ip("10.0.0.2")}};
  pod.ready = true;
  job_pods->on_change({ref, pod});
  CHECK(after(1s) == "NXDOMAIN");
  feed.on_change({ref, watch::Gone{}});
  CHECK(after(1s) == "10.0.0.2");
  job_pods->on_change({ref, watch::Gone{}});
  CHECK(after(1s) == "NXDOMAIN");
}

TEST_CASE("forgetting many deleted members takes one pass over the slices a minute") {
  const WallTime start = time_from_unix(1'800'000'000);
  constexpr int count = 20'000;
  zones::MemberPods members;
  for (int i = 0; i < count; ++i) {
    members.put(std::to_string(i), watch::Pod{{.uid = std::to_string(i)}});
    members.erase(std::to_string(i), true, start + 10ms * i);
  }
  int passes = 0;
  const auto find_listed = [&] {
    ++passes;
    return std::unordered_set{watch::digest_uid("7")};
  };
  for (WallTime now = start; now < start + 15min; now += 100ms) members.forget_deleted(now, find_listed);
  CHECK(passes <= 5);
  CHECK(members.was_deleted({.pod_name = "7", .pod_uid = watch::digest_uid("7")}));
  members.forget_deleted(start + 30min, [] { return std::unordered_set<watch::UidDigest>(); });
  CHECK(members.empty());
}
