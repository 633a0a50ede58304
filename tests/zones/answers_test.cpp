#include "support/catch.hpp"
#include "support/zone_rig.hpp"

using namespace rollcall;
using namespace rollcall::test;
using watch::Kind;

namespace {

watch::Service alias_of(const std::string& target) {
  return {.type = watch::Service::Type::external_name, .external_name = target};
}

}  // namespace

TEST_CASE("nothing is denied before the first publication") {
  ZoneRig rig;
  CHECK(rig.ask("db.n.svc.z A") == "SERVFAIL");
  rig.service("other");
  CHECK(rig.ask("db.n.svc.z A") == "NXDOMAIN");
}

TEST_CASE("slices may come first, overlap and move") {
  ZoneRig rig;
  rig.slice("a", "db", {{ip("10.0.0.1"), true, "db-0"}});
  rig.slice("b", "db", {{ip("10.0.0.1"), true, "db-0"}, {ip("10.0.0.2"), true, "db-1"}});
  CHECK(rig.ask("1.0.0.10.in-addr.arpa PTR") == "NXDOMAIN");
  rig.service("db");
  rig.service("next");
  CHECK(rig.ask("db.n.svc.z A") == "10.0.0.1, 10.0.0.2");
  CHECK(rig.ask("db.n.svc.z SRV") == "0 50 3306 db-0.db.n.svc.z., 0 50 3306 db-1.db.n.svc.z.");
  rig.slice("b", "next", {{ip("10.0.0.2"), true, "db-1"}});
  CHECK(rig.ask("db.n.svc.z A") == "10.0.0.1");
  CHECK(rig.ask("2.0.0.10.in-addr.arpa PTR") == "db-1.next.n.svc.z.");
}

TEST_CASE("a shared hostname has all its addresses, and SRVs have each slice's port with glue") {
  ZoneRig rig;
  rig.service("db");
  rig.slice("a", "db", {{ip("10.0.0.1"), true, "same"}}, 1000);
  rig.slice("b", "db", {{ip("10.0.0.2"), true, "same"}, {ip("fd00::")}}, 2000);
  CHECK(rig.ask("same.db.n.svc.z A") == "10.0.0.1, 10.0.0.2");
  const Decoded reply = rig.ask.ask("db.tcp.db.n.svc.z SRV");
  CHECK(reply.summary() == "0 33 1000 same.db.n.svc.z., 0 33 2000 same.db.n.svc.z., 0 33 2000 fd00--0.db.n.svc.z.");
  CHECK(reply.additional ==
        Lines{"same.db.n.svc.z. 7 A 10.0.0.1", "same.db.n.svc.z. 7 A 10.0.0.2", "fd00--0.db.n.svc.z. 7 AAAA fd00::"});
}

TEST_CASE("an address points to its best class of names, headless first") {
  ZoneRig rig({.endpoint_pod_names = true});
  const auto pointers = [&] { return rig.ask("1.0.0.10.in-addr.arpa PTR"); };
  rig.service("a", "10.96.0.1");
  for (const char* headless : {"c", "bb"}) rig.service(headless);
  for (const char* owner : {"a", "c", "bb"}) rig.slice(owner, owner, {{ip("10.0.0.1")}});
  CHECK(pointers() == "10-0-0-1.bb.n.svc.z., 10-0-0-1.c.n.svc.z., 10-0-0-1.a.n.svc.z.");
  rig.slice("c", "c", {{ip("10.0.0.1"), true, "", "pod"}});
  CHECK(pointers() == "pod.c.n.svc.z.");
  rig.slice("a", "a", {{ip("10.0.0.1"), true, "host", "pod"}});
  CHECK(pointers() == "host.a.n.svc.z.");
  rig.service("d", "10.0.0.1");
  CHECK(pointers() == "d.n.svc.z.");
  CHECK(rig.ask("1.0.0.10.in-addr.arpa TXT") == "NODATA");
}

TEST_CASE("names with others below them exist for just as long") {
  ZoneRig rig;
  rig.service("db");
  rig.slice("a", "db", {{ip("10.1.2.3")}, {ip("fd12::1")}});
  const Lines parents{"n.svc.z", "_tcp.db.n.svc.z", "2.1.10.in-addr.arpa", "10.in-addr.arpa", "1.d.f.ip6.arpa"};
  for (const std::string& parent : parents) CHECK(rig.ask(parent + " A") == "NODATA");
  for (const std::string absent : {"_udp.db.n.svc.z", "3.1.10.in-addr.arpa", "2.d.f.ip6.arpa", "com.n.svc.z"}) {
    CHECK(rig.ask(absent + " A") == "NXDOMAIN");
  }
  rig.slice("a", "db", {});
  for (const std::string& parent : parents) CHECK(rig.ask(parent + " A") == "NXDOMAIN");
}

TEST_CASE("denials at and below a headless Service are short-lived") {
  ZoneRig rig;
  rig.service("db");
  rig.service("web", "10.96.0.1");
  const auto soa = [&](const std::string& question) { return rig.ask.ask(question).authority.at(0); };
  CHECK(soa("db.n.svc.z A") == "z. 1 SOA ns.dns.z. hostmaster.z. 1800003600 7200 1800 86400 1");
  CHECK(soa("a.b.c.db.n.svc.z A") == soa("db.n.svc.z A"));
  CHECK(soa("x.web.n.svc.z A") == "z. 30 SOA ns.dns.z. hostmaster.z. 1800003600 7200 1800 86400 30");
}

TEST_CASE("an ExternalName is a CNAME for every type, whether or not its target exists") {
  ZoneRig rig;
  rig.service("web", "10.96.0.1");
  for (const auto& [alias, target] : {std::pair{"one", "two.n.svc.z"},
                                      {"two", "web.n.svc.z."},
                                      {"lost", "gone.n.svc.z"},
                                      {"self", "self.n.svc.z"},
                                      {"outer", "example.org"},
                                      {"number", "10.0.0.1"}}) {
    rig.put(Kind::service, alias, alias_of(target));
  }
  CHECK(rig.ask("one.n.svc.z A") == "two.n.svc.z., web.n.svc.z., 10.96.0.1");
  CHECK(rig.ask("one.n.svc.z TXT") == "two.n.svc.z., web.n.svc.z.");
  CHECK(rig.ask("one.n.svc.z CNAME") == "two.n.svc.z.");
  CHECK(rig.ask("self.n.svc.z A") == "SERVFAIL");
  CHECK(rig.ask("outer.n.svc.z A") == "example.org.");
  CHECK(rig.ask.ask("lost.n.svc.z A").rcode == "NOERROR");
  CHECK(rig.ask("x.one.n.svc.z A") == "NXDOMAIN");
  CHECK(rig.ask("number.n.svc.z A") == "NXDOMAIN");
}

TEST_CASE("NS names the Service in front of this server, or else ns.dns") {
  ZoneRig rig;
  rig.service("kube-dns", "10.96.0.10");
  CHECK(rig.ask("z NS") == "ns.dns.z.");
  CHECK(rig.ask("ns.dns.z A") == "10.9.9.9");
  CHECK(rig.ask("dns.z A") == "NXDOMAIN");
  rig.slice("a", "kube-dns", {{ip("10.9.9.9")}});
  CHECK(rig.ask.ask("z NS").additional == Lines{"kube-dns.n.svc.z. 30 A 10.96.0.10"});
  CHECK(rig.ask("ns.dns.z A") == "10.96.0.10");
}

TEST_CASE("options can change without the objects being sent again") {
  ZoneRig rig({.ignore_empty_services = true});
  rig.service("web", "10.96.0.1");
  CHECK(rig.ask("web.n.svc.z A") == "NXDOMAIN");
  rig.publisher->set_options({});
  rig.put(Kind::namespace_object, "n", watch::Namespace{});
  CHECK(rig.ask("web.n.svc.z A") == "10.96.0.1");
  rig.publisher->set_options({.namespaces = {"other"}});
  rig.publisher->publish({});
  for (const char* question : {"web.n.svc.z A", "n.svc.z A", "1-1-1-1.n.pod.z A", "1.0.96.10.in-addr.arpa PTR"}) {
    CHECK(rig.ask(question) == "NXDOMAIN");
  }
}

TEST_CASE("a set beyond 65,535 bytes is cut over TCP without TC, and counted") {
  ZoneRig rig;
  std::vector<watch::Endpoint> endpoints;
  for (int i = 0; i < 6000; ++i) endpoints.push_back({ip(fmt::format("10.0.{}.{}", i / 250, i % 250))});
  rig.service("db");
  rig.slice("a", "db", endpoints);
  const Decoded addresses = rig.ask.ask("db.n.svc.z A");
  CHECK(addresses.flags == "qr aa rd");
  CHECK(addresses.answer.size() == (65535 - 28) / 16);
  const Decoded targets = rig.ask.ask("db.n.svc.z SRV");
  CHECK(targets.size > 65400);
  CHECK(targets.additional.empty());
  CHECK(rig.ask.counters().oversized_replies.get() == 2);
}
