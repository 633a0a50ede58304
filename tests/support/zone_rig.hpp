#pragma once

#include "support/dns_client.hpp"
#include "zones/answer/cluster_zone.hpp"
#include "zones/publish/publisher.hpp"

namespace rollcall::test {

/// Objects in, answers out, for the zone `z`.
struct ZoneRig {
  static zones::AnswerOptions usual_options() {
    return {dns::ZoneList({name("z"), name("in-addr.arpa"), name("ip6.arpa")}),
            name("z"),
            {},
            zones::PodMode::insecure,
            30,
            7,
            1,
            {ip("10.9.9.9")}};
  }

  explicit ZoneRig(const zones::RecordOptions& records = {}, const zones::AnswerOptions& answers = usual_options())
      : publisher(std::make_shared<zones::Publisher>(records)),
        router(chain(std::make_unique<zones::ClusterZone>(
            std::shared_ptr<const zones::Catalog>(publisher, &publisher->catalog()), answers))) {
    ask.serve(router);
  }

  /// Publishes one object of namespace `n`.
  void put(watch::Kind kind, const std::string& object_name, watch::Object object) {
    publisher->apply({{kind, {kind == watch::Kind::namespace_object ? "" : "n", object_name}}, std::move(object)},
                     ask.scheduler.wall_time());
    publisher->publish(ask.scheduler.wall_time());
  }

  /// Headless if `cluster_ip` is empty.
  static watch::Service make_service(const std::string& cluster_ip = "") {
    watch::Service service{.has_ipv4 = true, .ports = {{{"db", watch::Protocol::tcp, 3306}, "", 3306}}};
    service.type = cluster_ip.empty() ? watch::Service::Type::headless : watch::Service::Type::cluster_ip;
    if (!cluster_ip.empty()) service.cluster_ips = {ip(cluster_ip)};
    return service;
  }
  void service(const std::string& object_name, const std::string& cluster_ip = "") {
    put(watch::Kind::service, object_name, make_service(cluster_ip));
  }

  void slice(const std::string& object_name, const std::string& owner, const std::vector<watch::Endpoint>& endpoints,
             uint16_t port = 3306) {
    watch::EndpointSlice slice{owner, {{"db", watch::Protocol::tcp, port}}};
    for (const watch::Endpoint& endpoint : endpoints) slice.endpoints.push_back(endpoint);
    put(watch::Kind::endpoint_slice, object_name, std::move(slice));
  }

  std::shared_ptr<zones::Publisher> publisher;
  std::shared_ptr<const dns::Router> router;
  DirectClient ask;
};

}  // namespace rollcall::test
