#include "base/text.hpp"
#include "support/catch.hpp"
#include "support/tenant_rig.hpp"
#include "watch/saved/state_format.hpp"
#include "zones/isolation/unidentified_clients.hpp"
#include "zones/publish/saved_objects.hpp"

namespace rollcall::test {
namespace {

using watch::Kind;

struct TwoTenants : TenantRig {
  TwoTenants() {
    ns("red-1", "red");
    ns("red-2", "red");
    ns("blue", "blue");
    ns("kube-system");
    put(Kind::service, {"red-2", "web"}, ZoneRig::make_service("10.96.0.2"));
    put(Kind::service, {"blue", "web"}, ZoneRig::make_service("10.96.0.3"));
    put(Kind::service, {"kube-system", "dns"}, ZoneRig::make_service("10.96.0.10"));
    pod({"red-1", "p"}, "10.1.0.1");
    pod({"blue", "p"}, "10.1.0.3");
    pod({"kube-system", "p"}, "10.1.0.9");
  }

  /// Which of the three Services that client sees.
  std::string seen_by(const std::string& client) {
    std::vector<std::string> seen;
    for (const char* service : {"web.red-2", "web.blue", "dns.kube-system"}) {
      const std::string answer = (*this)(client, std::string(service) + ".svc.z A");
      if (answer == "NXDOMAIN") continue;
      REQUIRE(Address::parse(answer));
      seen.emplace_back(service);
    }
    return join(seen, " ");
  }
};

TEST_CASE_METHOD(TwoTenants, "a client sees its tenant's names and the shared ones") {
  CHECK(seen_by("10.1.0.1") == "web.red-2 dns.kube-system");
  CHECK(seen_by("10.1.0.3") == "web.blue dns.kube-system");
  CHECK(seen_by("10.1.0.9") == "web.red-2 web.blue dns.kube-system");
  CHECK(seen_by("192.0.2.7") == "web.red-2 web.blue dns.kube-system");

  SECTION("an annotation shares one Service, and not its namespace's pods") {
    watch::Service shared = ZoneRig::make_service("10.96.0.3");
    shared.is_shared = true;
    put(Kind::service, {"blue", "web"}, shared);
    CHECK(seen_by("10.1.0.1") == "web.red-2 web.blue dns.kube-system");
    CHECK((*this)("10.1.0.1", "3.0.96.10.in-addr.arpa PTR") == "web.blue.svc.z.");
    CHECK((*this)("10.1.0.1", "blue.svc.z A") == "NODATA");
    CHECK((*this)("10.1.0.1", "10-1-0-3.blue.pod.z A") == "NXDOMAIN");
  }
  SECTION("a label moves a namespace's pods and Services") {
    ns("red-1", "blue");
    CHECK(seen_by("10.1.0.1") == "web.blue dns.kube-system");
    ns("red-2", "blue");
    CHECK(seen_by("10.1.0.3") == "web.red-2 web.blue dns.kube-system");
  }
  SECTION("a namespace's name does not pass for a label's value") {
    ns("red");
    pod({"red", "p"}, "10.1.0.4");
    CHECK(seen_by("10.1.0.4") == "dns.kube-system");
  }
  SECTION("a node's address sees shared names only, even if kube-system has it") {
    pod({"kube-system", "proxy"}, "172.16.0.1", true);
    CHECK(seen_by("172.16.0.1") == "dns.kube-system");
  }
  SECTION("an address passes to its next owner through nobody") {
    pod({"blue", "next"}, "10.1.0.1");
    CHECK(seen_by("10.1.0.1") == "dns.kube-system");
    watch::Pod finished{{}, "", "", {ip("10.1.0.1")}, {}, watch::Pod::Phase::succeeded};
    put(Kind::pod, {"red-1", "p"}, finished);
    CHECK(seen_by("10.1.0.1") == "web.blue dns.kube-system");
  }
  SECTION("saved state keeps all of that") {
    pod({"kube-system", "proxy"}, "172.16.0.1", true);
    const std::string file = watch::saved::encode_state(
        "", {}, [&](const auto& visit) { zones::for_each_object_to_save(*publisher, visit); });
    TwoTenants restored;
    restored.publisher->publish_provisionally({}, {});
    restored.publisher->publish_provisionally(watch::saved::decode_state(file).objects, {});
    CHECK(restored.seen_by("10.1.0.1") == "web.red-2 dns.kube-system");
    CHECK(restored.seen_by("172.16.0.1") == "dns.kube-system");
  }
}

TEST_CASE_METHOD(TwoTenants, "an unidentified client is held briefly, and never given a negative answer that lasts") {
  const Instant start = ask.scheduler.now();

  SECTION("a shared name needs no wait") {
    CHECK(from("10.1.0.5", "dns.kube-system.svc.z A").answer ==
          std::vector<std::string>{"dns.kube-system.svc.z. 30 A 10.96.0.10"});
    CHECK(ask.scheduler.now() == start);
  }
  SECTION("the hold ends when the pod is reported") {
    const Handle report = ask.scheduler.after(1s, [&] { pod({"red-1", "new"}, "10.1.0.5"); });
    CHECK((*this)("10.1.0.5", "web.red-2.svc.z A") == "10.96.0.2");
    CHECK(ask.scheduler.now() - start < 1100ms);
  }
  SECTION("and not before its Namespace is") {
    pod({"red-3", "new"}, "10.1.0.5");
    const Handle report = ask.scheduler.after(1s, [&] { ns("red-3", "red"); });
    CHECK((*this)("10.1.0.5", "web.red-2.svc.z A") == "10.96.0.2");
  }
  SECTION("a query of the address's last user does not use up the hold") {
    CHECK((*this)("10.1.0.5", "web.red-2.svc.z A") == "NXDOMAIN");
    ask.scheduler.advance(GENERATE(2s, 30s, 130s));
    const Handle report = ask.scheduler.after(1s, [&] { pod({"red-1", "new"}, "10.1.0.5"); });
    CHECK((*this)("10.1.0.5", "web.red-2.svc.z A") == "10.96.0.2");
  }
  SECTION("one that asks each minute is held four times in all") {
    for (int i = 0; i < 20; ++i) {
      (*this)("10.1.0.5", "web.red-2.svc.z A");
      ask.scheduler.advance(1min);
    }
    CHECK(ask.scheduler.now() - start == 20min + 4 * zones::UnidentifiedClients::grace_period);
  }
  SECTION("a client that stays unidentified waits once, for an absent name as for a hidden one") {
    const std::string question = GENERATE("web.red-2.svc.z A", "web.nowhere.svc.z A");
    for (int i = 0; i < 2; ++i) {
      const Decoded denial = from("10.1.0.5", question);
      CHECK(denial.rcode == "NXDOMAIN");
      CHECK(denial.authority.at(0).starts_with("z. 0 SOA"));
      CHECK(ask.scheduler.now() - start == zones::UnidentifiedClients::grace_period);
    }
  }
}

TEST_CASE("one unidentified client cannot take all the room for held queries") {
  const auto clients = std::make_unique<zones::UnidentifiedClients>();
  std::vector<Handle> places;
  while (places.size() < 10'000 && places.emplace_back(clients->admit(ip("10.0.0.1")))) continue;
  CHECK(places.size() == 4097);
  CHECK(clients->admit(ip("10.0.0.2")));
}

TEST_CASE_METHOD(TwoTenants, "traffic is not put down to an address's next owner") {
  const auto name_at = [&](const char* address) {
    return publisher->pod_names().find({ip(address)}, ask.scheduler.wall_time())[ip(address)];
  };
  put(Kind::pod, {"red-1", "p"}, watch::Gone{});
  CHECK(name_at("10.1.0.1") == "red-1/p");
  pod({"blue", "next"}, "10.1.0.1");
  CHECK(name_at("10.1.0.1").empty());
  ask.scheduler.advance(2min);
  CHECK(name_at("10.1.0.1") == "blue/next");
}

}  // namespace
}  // namespace rollcall::test
