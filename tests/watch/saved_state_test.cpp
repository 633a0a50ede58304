#include "base/os/files.hpp"
#include "support/catch.hpp"
#include "support/zone_rig.hpp"
#include "watch/saved/state_format.hpp"
#include "zones/publish/saved_objects.hpp"

using namespace rollcall;
using namespace rollcall::test;

TEST_CASE("a version 1 state file opens whole, and again after being saved anew") {
  watch::saved::State state = watch::saved::decode_state(read_file(TESTS_FOLDER "/fixtures/version-1.state"));
  for (int generation = 0; generation < 2; ++generation) {
    ZoneRig rig({.pod_records = watch::PodRecords::on});
    for (const watch::Change& change : state.objects) rig.publisher->apply(change, {});
    rig.publisher->publish({});
    CHECK_THAT(state.source, has("https://127.0.0.1:"));
    CHECK(rig.ask("mariadb-headless.database.svc.z A") == "10.244.1.10, 10.244.2.11");
    CHECK(rig.ask("_etcd-server._tcp.etcd.database.svc.z SRV") ==
          "0 50 12380 etcd-0.etcd.database.svc.z., 0 50 12380 fd00-244--21.etcd.database.svc.z.");
    CHECK(rig.ask("api.shop.svc.z AAAA") == "fd00:96::a01");
    CHECK(rig.ask("primary.shop.svc.z CNAME") == "mariadb-0.mariadb-headless.database.svc.cluster.local.");
    CHECK(rig.ask("vacant.svc.z A") == "NODATA");
    CHECK(rig.ask("db.shop.svc.z SRV") == "0 100 3306 db-0.db.shop.svc.z.");
    state = watch::saved::decode_state(watch::saved::encode_state(state.source, state.contact, [&](const auto& visit) {
      zones::for_each_object_to_save(*rig.publisher, visit);
    }));
  }
}

TEST_CASE("a version 2 state file opens whole, and again after being saved anew") {
  watch::saved::State state = watch::saved::decode_state(read_file(TESTS_FOLDER "/fixtures/version-2.state"));
  for (int generation = 0; generation < 2; ++generation) {
    std::vector<std::string> found;
    for (const watch::Change& change : state.objects) {
      if (const auto* service = std::get_if<watch::Service>(&change.object))
        found.insert(found.end(), service->external_addresses.begin(), service->external_addresses.end());
      if (const auto* slice = std::get_if<watch::EndpointSlice>(&change.object))
        found.emplace_back((*slice->endpoints.begin()).locality);
    }
    CHECK_THAT(found, Catch::Matchers::UnorderedEquals(std::vector<std::string>{"192.0.2.3", "east"}));
    state = watch::saved::decode_state(watch::saved::encode_state(
        state.source, state.contact, [&](const auto& visit) { std::ranges::for_each(state.objects, visit); }));
  }
}
