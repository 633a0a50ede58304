#include <map>

#include <fmt/format.h>

#include "base/random.hpp"
#include "base/text.hpp"
#include "dns/subscription/replica/subscribers.hpp"
#include "dns/wire/framing.hpp"
#include "dns/wire/reverse.hpp"
#include "support/catch.hpp"
#include "support/zone_rig.hpp"
#include "watch/saved/state_format.hpp"
#include "zones/answer/external_zone.hpp"
#include "zones/isolation/unidentified_clients.hpp"
#include "zones/publish/saved_objects.hpp"

namespace rollcall::test {
namespace {

using watch::Kind;

/// The zones `z` and `ext`, with `isolate tenant`.
struct TenantRig {
  TenantRig() {
    zones::AnswerOptions answers = ZoneRig::usual_options();
    answers.pods = zones::PodMode::verified;
    auto zone = std::make_unique<zones::ClusterZone>(
        std::shared_ptr<const zones::Catalog>(publisher, &publisher->catalog()), answers);
    auto external = std::make_unique<zones::ExternalZone>(dns::ZoneList({name("ext")}), dns::ZoneList(), 5, "\3dns");
    external->attach_to(*zone);
    route->router = chain(std::move(zone), std::move(external));
    ask.serve(route->router);
    publisher->publish(ask.scheduler.wall_time());
  }

  static zones::RecordOptions options() {
    zones::RecordOptions records{.verified_pods = true, .external = true, .external_headless = true};
    records.isolation = {.label = "tenant", .unrestricted_subnets = {*Subnet::parse("192.0.2.0/24")}};
    return records;
  }

  void put(Kind kind, const watch::Key& key, watch::Object object) {
    publisher->apply({{kind, key}, std::move(object)}, ask.scheduler.wall_time());
    publisher->publish(ask.scheduler.wall_time());
  }
  void ns(const std::string& ns_name, const std::string& tenant = "") {
    put(Kind::namespace_object, {"", ns_name},
        watch::Namespace{tenant.empty() ? watch::Labels() : watch::Labels{{"tenant", tenant}}});
  }
  void pod(const watch::Key& key, const std::string& address, bool is_on_host_network = false) {
    watch::Pod pod{{}, "", "", {ip(address)}};
    pod.is_on_host_network = is_on_host_network;
    put(Kind::pod, key, std::move(pod));
  }

  /// Lets time pass until there is a reply.
  Decoded from(const std::string& client, const std::string& question) {
    ask.source.address = ip(client);
    return decode(ask.send(query_for(question, dns::Edns{}), dns::Transport::tcp, 5s));
  }
  std::string operator()(const std::string& client, const std::string& question) {
    return from(client, question).summary();
  }

  /// Everything that a subscriber without the shared secret receives for these questions, and then for `changed`.
  std::string as_subscriber(const std::vector<std::string>& questions, const dns::Invalidation& changed) {
    dns::Responder responder({0, ask.scheduler, Random(1)}, Log::discarding());
    dns::SubscriptionHub hub;
    dns::Subscribers subscribers(hub, responder, ask.scheduler, Random(1), {});
    const auto session = subscribers.add({ip("10.5.5.5"), 4000}, {}, route, [] {});
    for (const std::string& question : questions) {
      const std::string packet = query_for(question, dns::Edns{});
      const std::string query = dns::dso::RelayedQuery{{}, dns::Transport::tcp, packet}.to_wire();
      std::string frame;
      dns::append_frame(frame, dns::dso::Message{1, dns::dso::Kind::query, query}.to_wire());
      REQUIRE(session->receive(frame));
    }
    subscribers.invalidate(changed, ask.scheduler.now());
    return session->take_output();
  }

  std::shared_ptr<zones::Publisher> publisher = std::make_shared<zones::Publisher>(options());
  std::shared_ptr<dns::Route> route = std::make_shared<dns::Route>();
  DirectClient ask;
};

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

/// Random objects. Few names and addresses make tenants collide in every way.
class TenantHistory {
 public:
  static constexpr std::array namespaces{"a", "b", "c", "d", "default"};
  static constexpr std::array services{"s", "t"};
  static constexpr std::array addresses{"10.1.0.1", "10.1.7.2", "10.2.0.1", "172.16.0.1", "10.9.9.9"};

  explicit TenantHistory(uint64_t seed) : random_(seed) {}

  watch::Change next() {
    const watch::Key key{pick(namespaces), pick(services)};
    const auto kind =
        pick(std::array{Kind::namespace_object, Kind::service, Kind::service, Kind::endpoint_slice, Kind::pod});
    if (kind == Kind::namespace_object)
      return {{kind, {"", key.ns}}, watch::Namespace{{{"tenant", pick(std::array{"x", "x", "y", ""})}}}};
    if (random_.below(6) == 0) return {{kind, key}, watch::Gone{}};
    if (kind == Kind::pod) return {{kind, key}, watch::Pod{{}, "", "", {ip(pick(addresses))}}};
    return {{kind, key}, kind == Kind::service ? watch::Object(service()) : slice(key.name)};
  }

  static std::vector<std::string> questions() {
    std::vector<std::string> all{"z NS", "ns.dns.z A", "ext NS", "ns1.dns.ext A", "svc.z A"};
    for (const char* address : addresses) {
      const dns::Name reverse = dns::reverse_name(ip(address));
      for (dns::NameView name = reverse; name.size() > 15; name = name.parent()) all.push_back(name.to_text() + " PTR");
    }
    for (const std::string ns : namespaces) {
      for (const char* form : {"{}.svc.z A", "{}.pod.z A", "10-1-0-1.{}.pod.z A", "{}.ext A"})
        all.push_back(fmt::format(fmt::runtime(form), ns));
      for (const char* service : services) {
        for (const char* form : {"{}.{}.svc.z A", "{}.{}.svc.z TXT", "h.{}.{}.svc.z A", "_db._tcp.{}.{}.svc.z SRV",
                                 "{}.{}.ext A", "{}.{}.ext SRV"})
          all.push_back(fmt::format(fmt::runtime(form), service, ns));
      }
    }
    return all;
  }

 private:
  template <typename Choices>
  typename Choices::value_type pick(const Choices& choices) {
    return choices[random_.below(choices.size())];
  }

  watch::Service service() {
    watch::Service made = ZoneRig::make_service(random_.below(2) == 0 ? "" : pick(addresses));
    made.is_shared = random_.below(5) == 0;
    if (random_.below(3) == 0) made.external_addresses = {pick(addresses)};
    if (random_.below(4) > 0) return made;
    return {.type = watch::Service::Type::external_name,
            .external_name = fmt::format("{}.{}.svc.z", pick(services), pick(namespaces)),
            .is_shared = made.is_shared};
  }

  watch::EndpointSlice slice(const std::string& owner) {
    watch::EndpointSlice made{owner, {{"db", watch::Protocol::tcp, 3306}}};
    for (const char* host : {"h", ""}) made.endpoints.push_back({ip(pick(addresses)), random_.below(3) > 0, host});
    return made;
  }

  Random random_;
};

TEST_CASE("a tenant's replies are the same whether or not other tenants' objects exist") {
  const std::vector<std::string> questions = TenantHistory::questions();
  size_t answered = 0;
  size_t hidden = 0;
  for (uint64_t seed = 1; seed <= 25; ++seed) {
    TenantHistory history(seed);
    TenantRig whole;
    std::map<watch::Ref, watch::Object> objects;
    for (const char* ns : TenantHistory::namespaces) objects[{Kind::namespace_object, {"", ns}}] = watch::Namespace{};
    objects[{Kind::pod, {"a", "asker"}}] = watch::Pod{{}, "", "", {ip("10.5.5.5")}};
    for (const auto& [ref, object] : objects) whole.put(ref.kind, ref.key, object);
    for (int step = 0; step < 80; ++step) {
      const watch::Change change = history.next();
      whole.put(change.ref.kind, change.ref.key, objects[change.ref] = change.object);
    }

    const auto tenant_of = [&](const std::string& ns) {
      return TenantRig::options().isolation.tenant_of(
          ns, std::get<watch::Namespace>(objects.at({Kind::namespace_object, {"", ns}})).labels);
    };
    TenantRig alone;
    // The two zones then have different serials, which no reply may show.
    alone.ask.scheduler.advance(1min);
    for (const auto& [ref, object] : objects) {
      const std::string& ns = ref.kind == Kind::namespace_object ? ref.key.name : ref.key.ns;
      const auto owner = objects.find({Kind::service, ref.key});
      const auto* service =
          owner != objects.end() && ref.kind != Kind::pod ? std::get_if<watch::Service>(&owner->second) : nullptr;
      const bool is_shared = service != nullptr && service->is_shared;
      if (is_shared || ns == "default" || tenant_of(ns) == tenant_of("a")) alone.put(ref.kind, ref.key, object);
    }

    const auto reply_of = [](TenantRig& rig, const char* client, const std::string& question) {
      rig.ask.source.address = ip(client);
      return rig.ask.send(query_for(question, dns::Edns{}));
    };
    for (const std::string& question : questions) {
      CAPTURE(seed, question);
      const std::string reply = reply_of(whole, "10.5.5.5", question);
      REQUIRE(reply == reply_of(alone, "10.5.5.5", question));
      answered += decode(reply).answer.empty() ? 0U : 1U;
      hidden += reply != reply_of(whole, "192.0.2.1", question) ? 1U : 0U;
    }

    // Any pod can subscribe, so neither the tags of its replies nor its invalidations may differ.
    dns::Invalidation changed;
    for (const auto& [ref, object] : objects) changed.add(zones::tag::ns(ref.key.ns));
    REQUIRE((whole.as_subscriber(questions, changed) == alone.as_subscriber(questions, {})));
  }
  CHECK(answered > 200);
  CHECK(hidden > 200);
}

}  // namespace
}  // namespace rollcall::test
