#include <protozero/pbf_writer.hpp>

#include "base/os/files.hpp"
#include "support/catch.hpp"
#include "support/zone_rig.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/saved/state_format.hpp"
#include "watch/saved/state_tags.hpp"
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

TEST_CASE("a kube-system pod is taken for a DNS cache if its saved state does not tell") {
  const auto declares_dns_port = [](const std::string& ns) {
    using namespace watch::saved;
    std::string body;
    {
      protozero::pbf_writer state(body);
      protozero::pbf_writer pod(state, tag::state::objects);
      pod.add_int64(tag::object::kind, static_cast<int>(watch::Kind::pod));
      pod.add_string(tag::object::ns, ns);
      pod.add_bool(tag::pod::has_own_network, true);
    }
    return std::get<watch::Pod>(decode_state_body(body).objects.at(0).object).declares_dns_port();
  };
  CHECK(declares_dns_port("kube-system"));
  CHECK(!declares_dns_port("shop"));
}

TEST_CASE("a pod's unnamed port is not the target of a Service port that names none") {
  watch::Pod pod;
  pod.addresses = {Address::parse("10.0.0.1").value()};
  pod.declare_dns_port();
  watch::Service service;
  service.has_ipv4 = true;
  service.ports = {{{"syslog", watch::Protocol::udp, 514}, "", 514}};
  CHECK(watch::endpoint_of(pod, service, "logs").ports.at(0).number == 514);
}
