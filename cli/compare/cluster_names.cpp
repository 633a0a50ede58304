#include "cli/compare/cluster_names.hpp"

#include <map>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "dns/wire/reverse.hpp"

namespace rollcall::comparison {
namespace {

using dns::Type;
using watch::Service;

/// The types that the zone serves, and MX to stand for all others.
std::vector<Type> all_types() {
  return {Type::a, Type::aaaa, Type::srv, Type::cname, Type::txt, Type::mx};
}

std::string domain_of(const std::string& ns, const std::string& service) {
  return fmt::format("{}.{}.svc", service, ns);
}

enum class Presence { live, absent };

/// Goes through the objects, and reports the questions to ask and what is known of their names.
struct NameWalk {
  using OnName = std::function<void(const dns::Name&)>;

  const dns::Name& zone;
  std::function<void(const Query&)> on_query;
  OnName on_service = [](const dns::Name&) {};
  OnName on_live = on_service;
  OnName on_addresses = on_service;
  OnName on_external_name = on_service;
  std::function<void(const dns::Name& reverse, const dns::Name& target)> on_ptr = [](auto&&...) {};

  void add_cluster(const std::vector<watch::Change>& objects) const {
    for (const Type type : {Type::soa, Type::ns, Type::a}) on_query({zone, type});
    add("dns-version", Presence::live, {Type::txt});
    add("no-such-namespace.svc", Presence::absent, {Type::a});

    std::map<watch::Key, const Service*> services;
    for (const watch::Change& each : objects) {
      if (const auto* service = std::get_if<Service>(&each.object)) services[each.ref.key] = service;
    }
    for (const auto& [key, service] : services) add_service(domain_of(key.ns, key.name), key, *service);
    for (const watch::Change& each : objects) {
      const auto* slice = std::get_if<watch::EndpointSlice>(&each.object);
      const auto owner = slice == nullptr ? services.end() : services.find({each.ref.key.ns, slice->service});
      if (owner != services.end()) add_slice(domain_of(owner->first.ns, owner->first.name), *owner->second, *slice);
    }
  }

  void add_service(const std::string& domain, const watch::Key& key, const Service& service) const {
    // A headless Service's names are live only through its endpoints.
    const Presence presence = service.type == Service::Type::headless ? Presence::absent : Presence::live;
    add(domain, presence, all_types());
    if (const auto name = in_zone(domain)) on_service(*name);
    add(key.ns + ".svc", Presence::live, {Type::a});
    if (const auto name = in_zone(domain); name && service.type == Service::Type::external_name)
      on_external_name(*name);
    for (const Address& address : service.cluster_ips) add_address(domain, address, Presence::live);
    for (const watch::ServicePort& each : service.ports)
      add_port(domain, each.port, service.type == Service::Type::cluster_ip ? Presence::live : Presence::absent);

    // Near misses: a typing error, an unknown member, and the first step down a pod's search list.
    for (const std::string& miss : {"x" + domain, "no-such-host." + domain, fmt::format("{}.{}", key.name, domain)})
      add(miss, Presence::absent, {Type::a});
  }

  void add_slice(const std::string& domain, const Service& service, const watch::EndpointSlice& slice) const {
    bool is_first = true;
    for (const watch::Endpoint& endpoint : slice.endpoints) {
      const Presence presence = endpoint.ready ? Presence::live : Presence::absent;
      const std::string dashed = to_dashed(endpoint.address);
      const std::string host = fmt::format("{}.{}", endpoint.hostname.empty() ? dashed : endpoint.hostname, domain);
      add(host, presence, {Type::a, Type::aaaa});
      add_address(host, endpoint.address, presence);
      if (!endpoint.ready) continue;
      // This is the endpoint's name if the server has `endpoint_pod_names`.
      const std::string by_pod_name = fmt::format("{}.{}", endpoint.pod_name, domain);
      if (const auto name = in_zone(by_pod_name); name && endpoint.hostname.empty())
        on_ptr(dns::reverse_name(endpoint.address), *name);
      if (!std::exchange(is_first, false)) continue;

      // The remaining queries behave alike for all of a slice's endpoints, so they are made only for the first.
      add(host, presence, all_types());
      add(by_pod_name, Presence::absent, {Type::a});
      add(fmt::format("{}.{}.pod", dashed, split(domain, ".")[1]), Presence::absent, {Type::a});
      if (service.type != Service::Type::headless) continue;
      if (const auto name = in_zone(domain)) on_addresses(*name);
      for (const watch::Port& port : slice.ports) add_port(domain, port, Presence::live);
    }
  }

  void add_port(const std::string& domain, const watch::Port& port, Presence presence) const {
    if (port.name.empty()) return;
    const std::string parent = fmt::format("_{}.{}", to_lower(to_string(port.protocol)), domain);
    add(fmt::format("_{}.{}", port.name, parent), presence, {Type::srv, Type::a});
    add(parent, presence, {Type::srv});
  }

  void add_address(const std::string& host, const Address& address, Presence presence) const {
    const dns::Name reverse = dns::reverse_name(address);
    on_query({reverse, Type::ptr});
    const auto name = in_zone(host);
    if (!name || presence == Presence::absent) return;
    on_live(reverse);
    on_ptr(reverse, *name);
    on_addresses(*name);
  }

  /// `relative` lacks the zone. A name that would be too long is left out.
  void add(const std::string& relative, Presence presence, const std::vector<Type>& types) const {
    const auto name = in_zone(relative);
    if (!name) return;
    for (const Type type : types) on_query({*name, type});
    if (presence == Presence::live) on_live(*name);
  }

  std::optional<dns::Name> in_zone(const std::string& relative) const {
    return dns::Name::parse(relative + "." + zone.to_text());
  }
};

}  // namespace

ClusterNames::ClusterNames(dns::Name zone, std::vector<watch::Change> objects)
    : zone_(std::move(zone)), objects_(std::move(objects)) {
  Digests queries;
  const NameWalk walk{
      .zone = zone_,
      .on_query = [&](const Query& query) { queries.insert(query.digest()); },
      .on_service = [&](const dns::Name& name) { services_.insert(name); },
      .on_live =
          [&](dns::NameView name) {
            while (!name.is_root() && live_.insert(digest_of(name)).second) name = name.parent();
          },
      .on_addresses = [&](const dns::Name& name) { with_addresses_.insert(digest_of(name)); },
      .on_external_name = [&](const dns::Name& name) { external_names_.insert(digest_of(name)); },
      .on_ptr = [&](const dns::Name& reverse, const dns::Name& target) { ptrs_.insert(digest_of(reverse, target)); }};
  walk.add_cluster(objects_);
  query_count_ = queries.size();
  if (const auto api = walk.in_zone(domain_of("default", "kubernetes")); api && services_.size() > 1)
    services_.erase(*api);
}

void ClusterNames::for_each_query(const std::function<void(const Query&)>& visit) const {
  NameWalk{zone_, visit}.add_cluster(objects_);
}

}  // namespace rollcall::comparison
