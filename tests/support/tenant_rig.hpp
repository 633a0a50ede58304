#pragma once

#include "dns/server/route.hpp"
#include "support/zone_rig.hpp"
#include "zones/answer/external_zone.hpp"

namespace rollcall::test {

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

  void put(watch::Kind kind, const watch::Key& key, watch::Object object) {
    publisher->apply({{kind, key}, std::move(object)}, ask.scheduler.wall_time());
    publisher->publish(ask.scheduler.wall_time());
  }
  void ns(const std::string& ns_name, const std::string& tenant = "") {
    put(watch::Kind::namespace_object, {"", ns_name},
        watch::Namespace{tenant.empty() ? watch::Labels() : watch::Labels{{"tenant", tenant}}});
  }
  void pod(const watch::Key& key, const std::string& address, bool is_on_host_network = false) {
    watch::Pod pod{{}, "", "", {ip(address)}};
    pod.is_on_host_network = is_on_host_network;
    put(watch::Kind::pod, key, std::move(pod));
  }

  /// Lets time pass until there is a reply.
  Decoded from(const std::string& client, const std::string& question) {
    ask.source.address = ip(client);
    return decode(ask.send(query_for(question, dns::Edns{}), dns::Transport::tcp, 5s));
  }
  std::string operator()(const std::string& client, const std::string& question) {
    return from(client, question).summary();
  }

  std::shared_ptr<zones::Publisher> publisher = std::make_shared<zones::Publisher>(options());
  std::shared_ptr<dns::Route> route = std::make_shared<dns::Route>();
  DirectClient ask;
};

}  // namespace rollcall::test
