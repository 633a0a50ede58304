#include "zones/answer/external_zone.hpp"

#include <algorithm>

#include "dns/pipeline/router.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/reverse.hpp"
#include "zones/answer/zone_copy.hpp"

namespace rollcall::zones {
namespace {

/// For a load balancer that has a host name, SRV records point straight at that.
bool look_up_ports_of_host(Lookup& lookup, const ServiceRecords& service, dns::NameView service_name) {
  const dns::NameView name = lookup.question.name;
  const bool is_whole = name == service_name;
  if (!is_whole && name.parent().parent() != service_name) return false;
  std::vector<dns::Record>& answer = lookup.reply.answer;
  for (const ServiceRecords::Port& port : service.ports()) {
    const std::string_view protocol = port.protocol == watch::Protocol::udp ? "_udp" : "_tcp";
    if (!is_whole && (name.first_label().substr(1) != service.name(port) || name.parent().first_label() != protocol))
      continue;
    std::array<char, 6> fields{};
    dns::store16(&fields[2], static_cast<uint16_t>(is_whole ? std::max<size_t>(1, 100 / service.ports().size()) : 100));
    dns::store16(&fields[4], port.number);
    answer.push_back({name, dns::Type::srv, lookup.options.ttl,
                      lookup.reply.keep({{fields.data(), fields.size()}, service.alias().wire()})});
  }
  const bool exists = is_whole || !answer.empty();
  if (!lookup.asks_for(dns::Type::srv)) answer.clear();
  return exists;
}

}  // namespace

ExternalZone::ExternalZone(dns::ZoneList zones, dns::ZoneList fallthrough, uint32_t ttl, const std::string& apex)
    : options_{.zones = std::move(zones),
               .fallthrough = std::move(fallthrough),
               .ttl = ttl,
               .member_ttl = ttl,
               .services_label = "",
               .server_labels = "\3ns1" + apex,
               .mailbox_labels = "\012hostmaster" + apex} {
  options_.primary_zone = options_.zones.names().front();
}

void ExternalZone::attach_to(const ClusterZone& cluster) {
  internal_ = cluster.catalog();
  options_.own_addresses = cluster.options().own_addresses;
}

dns::Outcome ExternalZone::serve(const dns::Question& question, dns::Exchange& exchange) const {
  const auto zone = options_.zones.match(question.name);
  if (!zone || question.klass != dns::Class::in) return pass_on(question, exchange);
  dns::Reply& reply = exchange.reply;
  std::optional<dns::NameView> alias;
  reply.rcode = dns::Rcode::server_failure;
  if (internal_->is_ready()) {
    const Catalog::View view(*internal_->external, exchange.worker.index);
    Lookup lookup{question, *zone, view, options_, reply, exchange.worker.random};
    reply.rcode = look_up(lookup, exchange.worker.index) ? dns::Rcode::no_error : dns::Rcode::name_error;
    alias = lookup.alias;
    if (reply.answer.empty() && !alias)
      reply.authority.push_back(make_soa(lookup, internal_->is_provisional() ? 1 : options_.ttl));
  }
  if (reply.rcode != dns::Rcode::no_error && options_.fallthrough.contains(question.name)) {
    reply.discard();
    return pass_on(question, exchange);
  }
  reply.authoritative = true;
  reply.source = "k8s_external";
  return alias ? dns::answer_with_alias({question.name, dns::Type::cname, options_.ttl, alias->wire()}, question,
                                        exchange)
               : dns::Outcome::answered;
}

bool ExternalZone::look_up(Lookup& lookup, size_t worker) const {
  const dns::NameView name = lookup.question.name;
  const std::string_view labels = name.wire().substr(0, name.size() - lookup.zone.size());
  dns::Reply& reply = lookup.reply;
  if (labels.empty()) {
    if (lookup.asks_for(dns::Type::soa)) reply.answer.push_back(make_soa(lookup, options_.ttl));
    if (!lookup.asks_for(dns::Type::ns)) return true;
    reply.answer.push_back(
        {name, dns::Type::ns, options_.ttl, reply.keep({options_.server_labels, lookup.zone.wire()})});
    add_server_addresses(lookup, worker, reply.additional);
    return true;
  }
  if (labels == options_.server_labels) {
    add_server_addresses(lookup, worker, reply.answer);
    std::erase_if(reply.answer, [&](const dns::Record& record) { return !lookup.asks_for(record.type); });
  }
  if (options_.server_labels.ends_with(labels)) return true;
  if (dns::is_reverse(name)) return look_up_pointers(lookup);
  if (name.parent() == lookup.zone) return Catalog::View(*internal_, worker).has_namespace(name.first_label());

  dns::NameView service_name = name;
  while (service_name.parent().parent() != lookup.zone) service_name = service_name.parent();
  const ServiceRecords* service =
      lookup.view.find_service(service_name.wire().substr(0, service_name.size() - lookup.zone.size()));
  if (service == nullptr) return false;
  const bool wants_ports = name != service_name || lookup.asks_for(dns::Type::srv);
  return service->is_alias() && wants_ports ? look_up_ports_of_host(lookup, *service, service_name)
                                            : look_up_in_service(lookup, *service, service_name);
}

bool ExternalZone::look_up_pointers(Lookup& lookup) const {
  const auto subnet = dns::subnet_of_reverse_name(lookup.question.name);
  if (!subnet || !subnet->is_single()) return subnet && lookup.view.is_populated(*subnet);
  std::vector<dns::Record>& answer = lookup.reply.answer;
  lookup.view.for_services_at(subnet->address, [&](const ServiceRecords& service) {
    const auto target = lookup.name_of(service, "", options_.primary_zone);
    if (target && std::ranges::count(service.cluster_ips(), subnet->address) > 0 &&
        std::ranges::count(answer, target->wire(), &dns::Record::data) == 0)
      answer.push_back({lookup.question.name, dns::Type::ptr, options_.ttl, target->wire()});
  });
  const bool exists = !answer.empty();
  if (!lookup.asks_for(dns::Type::ptr)) answer.clear();
  return exists;
}

void ExternalZone::add_server_addresses(Lookup& lookup, size_t worker, std::vector<dns::Record>& section) const {
  const dns::NameView owner(lookup.reply.keep({options_.server_labels, lookup.zone.wire()}));
  const auto add = [&](const Address& address) {
    if (std::ranges::count(section, address.bytes(), &dns::Record::data) == 0)
      section.push_back(lookup.reply.address_record(owner, options_.ttl, address));
  };
  // The external addresses of the Services in front of this server, or else its own.
  const Catalog::View inside(*internal_, worker);
  for (const Address& own : options_.own_addresses) {
    inside.for_services_at(own, [&](const ServiceRecords& service) {
      const ServiceRecords* outside =
          service.by_address(own).empty() ? nullptr : lookup.view.find_service(service.key());
      if (outside != nullptr) std::ranges::for_each(outside->cluster_ips(), add);
    });
  }
  if (section.empty()) std::ranges::for_each(options_.own_addresses, add);
}

std::vector<dns::Name> ExternalZone::transferable_zones() const {
  std::vector<dns::Name> zones = options_.zones.names();
  std::erase_if(zones, dns::is_reverse);
  return zones;
}

std::optional<dns::ZoneCopy> ExternalZone::copy_zone(dns::NameView zone, dns::Exchange& exchange) const {
  if (!internal_->is_ready() || internal_->is_provisional()) return std::nullopt;
  const Catalog::View view(*internal_->external, exchange.worker.index);
  const dns::Question servers{zone, dns::Type::ns};
  Lookup apex{servers, zone, view, options_, exchange.reply, exchange.worker.random};
  look_up(apex, exchange.worker.index);
  return copy_services(apex, *internal_->external);
}

}  // namespace rollcall::zones
