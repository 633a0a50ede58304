#include <map>

#include <fmt/format.h>

#include "base/random.hpp"
#include "dns/subscription/replica/subscribers.hpp"
#include "dns/wire/framing.hpp"
#include "dns/wire/reverse.hpp"
#include "support/catch.hpp"
#include "support/tenant_rig.hpp"

namespace rollcall::test {
namespace {

using watch::Kind;

/// Also answers queries that node caches relay.
struct RelayRig : TenantRig {
  struct Relayed {
    std::string reply;
    dns::Validity validity;
  };
  /// What a node cache that has the shared secret gets for this client.
  Relayed relay(const std::string& client, const std::string& question) {
    Relayed result;
    const dns::Arrival arrival{
        .client = SocketAddress{ip(client), 4000}, .time = ask.scheduler.now(), .validity = &result.validity};
    const size_t size = responder.respond(route->router, query_for(question, dns::Edns{}), arrival, buffer,
                                          [] { return [](std::string_view) {}; });
    REQUIRE(size > 0);
    result.reply = buffer.substr(0, size);
    return result;
  }

  /// Everything that a subscriber without the shared secret receives for these questions, and then for `changed`.
  std::string as_subscriber(const std::vector<std::string>& questions, const dns::Invalidation& changed) {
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

  dns::Responder responder{{0, ask.scheduler, Random(1)}, Log::discarding()};
  std::string buffer = std::string(dns::max_message_size, '\0');
};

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

  /// The invalidation that follows a change to every namespace.
  static dns::Invalidation every_namespace() {
    dns::Invalidation changed;
    for (const char* ns : namespaces) {
      changed.add(zones::tag::ns(ns));
      changed.add(zones::tag::shown_to(zones::Tenant(), zones::tag::ns(ns)));
    }
    return changed;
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
    RelayRig whole;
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
    RelayRig alone;
    for (const auto& [ref, object] : objects) {
      const std::string& ns = ref.kind == Kind::namespace_object ? ref.key.name : ref.key.ns;
      const auto owner = objects.find({Kind::service, ref.key});
      const auto* service =
          owner != objects.end() && ref.kind != Kind::pod ? std::get_if<watch::Service>(&owner->second) : nullptr;
      const bool is_shared = service != nullptr && service->is_shared;
      if (is_shared || ns == "default" || tenant_of(ns) == tenant_of("a")) alone.put(ref.kind, ref.key, object);
    }

    // The clocks stand still, so even the serials are the same.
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
    REQUIRE((whole.as_subscriber(questions, TenantHistory::every_namespace()) == alone.as_subscriber(questions, {})));
  }
  CHECK(answered > 200);
  CHECK(hidden > 200);
}

/// A rig that goes through a TenantHistory, and keeps a pod at `asker` in the namespace `a`.
struct ChangingTenants : RelayRig {
  static constexpr const char* asker = "10.5.5.5";

  explicit ChangingTenants(uint64_t seed) : history(seed) {
    for (const char* each : TenantHistory::namespaces) ns(each);
    pod({"a", "asker"}, asker);
    // These replies depend on every change. They name no tenant's object, so that reveals nothing.
    std::erase_if(questions, [](const std::string& each) { return each.ends_with(" NS") || each.starts_with("ns"); });
  }

  std::vector<Relayed> ask_all(const std::string& client) {
    std::vector<Relayed> all;
    for (const std::string& question : questions) all.push_back(relay(client, question));
    return all;
  }

  /// Returns whether the change invalidates each of `cached`.
  std::vector<bool> apply(const watch::Change& change, const std::vector<Relayed>& cached) {
    publisher->take_invalidation();
    put(change.ref.kind, change.ref.key, change.object);
    const dns::Invalidation invalidation = publisher->take_invalidation();
    REQUIRE_FALSE(invalidation.is_total);
    std::vector<bool> is_invalid;
    for (const Relayed& each : cached)
      is_invalid.push_back(std::ranges::find_first_of(each.validity.tags, invalidation.tags) !=
                           each.validity.tags.end());
    return is_invalid;
  }

  TenantHistory history;
  std::vector<std::string> questions = TenantHistory::questions();
};

TEST_CASE("with isolation, a reply that changes is invalidated") {
  size_t changed = 0;
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    ChangingTenants rig(seed);
    // The third client is unrestricted, and the fourth has no tenant.
    const std::string client =
        std::array{ChangingTenants::asker, ChangingTenants::asker, "192.0.2.1", "127.0.0.1"}.at(seed % 4);
    auto cached = rig.ask_all(client);
    for (int step = 0; step < 80; ++step) {
      watch::Change change = rig.history.next();
      // Without its own Namespace, the asker's queries would be held.
      if (change.ref.kind == Kind::namespace_object && change.ref.key.name != "a" && step % 3 == 0)
        change.object = watch::Gone{};
      // Every other change is published together with a second one.
      if (step % 2 == 0) rig.publisher->apply(rig.history.next(), rig.ask.scheduler.wall_time());
      const std::vector<bool> is_invalid = rig.apply(change, cached);
      const auto current = rig.ask_all(client);
      for (size_t i = 0; i < cached.size(); ++i) {
        if (current[i].reply != cached[i].reply) {
          CAPTURE(seed, step, rig.questions[i]);
          REQUIRE(is_invalid[i]);
          ++changed;
        }
        // As in a node cache, a reply keeps its old tags until one of them is invalidated.
        if (is_invalid[i]) cached[i] = current[i];
      }
    }
  }
  CHECK(changed > 500);
}

TEST_CASE_METHOD(RelayRig, "a node cache may give all its pods the same reply about a shared name") {
  watch::Service shared = ZoneRig::make_service("10.96.0.3");
  shared.is_shared = true;
  put(Kind::service, {"b", "s"}, shared);
  for (const char* question : {"s.b.svc.z A", "b.svc.z A", "absent.default.svc.z A"}) {
    CAPTURE(question);
    CHECK(relay("10.5.5.5", question).validity.scope == dns::Validity::Scope::everyone);
  }
}

TEST_CASE("a change to another tenant's objects invalidates none of a tenant's replies") {
  size_t changes = 0;
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    ChangingTenants rig(seed);
    rig.ns("a", "the asker's own");
    const auto cached = rig.ask_all(ChangingTenants::asker);
    for (int step = 0; step < 200; ++step) {
      watch::Change change = rig.history.next();
      const std::string& ns = change.ref.kind == Kind::namespace_object ? change.ref.key.name : change.ref.key.ns;
      if (ns == "a" || ns == "default" || change.ref.kind == Kind::pod) continue;
      if (auto* service = std::get_if<watch::Service>(&change.object)) service->is_shared = false;
      const std::vector<bool> is_invalid = rig.apply(change, cached);
      CAPTURE(seed, step);
      REQUIRE(std::ranges::count(is_invalid, true) == 0);
      ++changes;
    }
  }
  CHECK(changes > 500);
}

}  // namespace
}  // namespace rollcall::test
