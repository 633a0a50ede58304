#include "zones/answer/external_zone.hpp"

#include <algorithm>

#include "dns/pipeline/router.hpp"
#include "dns/wire/reverse.hpp"
#include "zones/answer/zone_copy.hpp"

namespace rollcall::zones {
namespace {

/// Bounds the work for one query.
constexpr size_t max_servers = 64;

/// Adds the addresses of the load balancer's host name, which the reply's SRV records target, if they can be resolved.
dns::Outcome add_glue_of_host(const dns::Question& question, dns::Exchange& exchange) {
  constexpr size_t srv_target_offset = 6;
  dns::Reply& reply = exchange.reply;
  const dns::ReplyStatus status = reply;
  const std::vector<dns::Record> answer = reply.answer;
  const dns::Record link{question.name, dns::Type::cname, 0, answer.front().data.substr(srv_target_offset)};
  std::vector<dns::Record> glue;
  for (const dns::Type type : {dns::Type::a, dns::Type::aaaa}) {
    if (dns::resolve_target(link, {question.name, type}, exchange) == dns::Outcome::waiting)
      return dns::Outcome::waiting;
    for (const dns::Record& record : reply.answer) {
      const auto is_same = [&](const dns::Record& other) {
        return other.owner == record.owner && other.data == record.data;
      };
      if (std::ranges::none_of(glue, is_same)) glue.push_back(reply.keep(record));
    }
  }
  reply.discard();
  static_cast<dns::ReplyStatus&>(reply) = status;
  reply.answer.assign(answer.begin(), answer.end());
  reply.additional.assign(glue.begin(), glue.end());
  return dns::Outcome::answered;
}

std::string_view labels_before(dns::NameView zone, dns::NameView name) {
  return name.wire().substr(0, name.size() - zone.size());
}

}  // namespace

ExternalZone::ExternalZone(const dns::ZoneList& zones, const dns::ZoneList& fallthrough, uint32_t ttl,
                           const std::string& apex)
    : options_{.zones = zones,
               .fallthrough = fallthrough,
               .ttl = ttl,
               .member_ttl = ttl,
               .services_label = "",
               .server_labels = "\3ns1" + apex,
               .mailbox_labels = "\012hostmaster" + apex,
               .is_external = true} {
  const auto& names = options_.zones.names();
  const auto forward = std::ranges::find_if_not(names, dns::is_reverse);
  options_.primary_zone = forward != names.end() ? *forward : names.front();
}

void ExternalZone::attach_to(const ClusterZone& cluster) {
  internal_ = cluster.catalog();
  options_.own_addresses = cluster.options().own_addresses;
  options_.target_ttl = cluster.options().ttl;
}

dns::Outcome ExternalZone::serve(const dns::Question& question, dns::Exchange& exchange) const {
  const auto zone = options_.zones.match(question.name);
  if (!zone || question.klass != dns::Class::in) return pass_on(question, exchange);
  dns::Reply& reply = exchange.reply;
  std::optional<dns::NameView> alias;
  bool targets_host = false;
  reply.rcode = dns::Rcode::server_failure;
  Viewer viewer(*internal_, exchange);
  if (internal_->is_ready()) {
    const Catalog::View view(*internal_->external, exchange, viewer);
    Lookup lookup{question, *zone, view, options_, reply, exchange.worker.random};
    reply.rcode = look_up(lookup, {*internal_, exchange, viewer}) ? dns::Rcode::no_error : dns::Rcode::name_error;
    alias = lookup.alias;
    targets_host = lookup.asks_for(dns::Type::srv) && !reply.answer.empty() && reply.additional.empty();
    if (reply.answer.empty() && !alias)
      reply.authority.push_back(make_soa(lookup, internal_->is_provisional() ? 1 : options_.ttl));
  }
  if (const auto outcome = viewer.hold_if_unidentified("k8s_external")) return *outcome;
  if (reply.rcode != dns::Rcode::no_error && !options_.is_reserved(labels_before(*zone, question.name)) &&
      options_.fallthrough.contains(question.name)) {
    reply.discard();
    return viewer.finish(pass_on(question, exchange));
  }
  reply.authoritative = reply.rcode != dns::Rcode::server_failure;
  reply.source = "k8s_external";
  if (targets_host) return viewer.finish(add_glue_of_host(question, exchange));
  if (!alias) return viewer.finish(dns::Outcome::answered);
  return viewer.finish(dns::answer_with_alias(
      {question.name, dns::Type::cname, options_.target_ttl.value_or(options_.ttl), alias->wire()}, question,
      exchange));
}

bool ExternalZone::look_up(Lookup& lookup, const Catalog::View& inside) const {
  const dns::NameView name = lookup.question.name;
  const std::string_view labels = labels_before(lookup.zone, name);
  dns::Reply& reply = lookup.reply;
  if (labels.empty()) {
    if (lookup.asks_for(dns::Type::soa)) reply.answer.push_back(make_soa(lookup, options_.ttl));
    if (!lookup.asks_for(dns::Type::ns)) return true;
    reply.answer.push_back(
        {name, dns::Type::ns, options_.ttl, reply.keep({options_.server_labels, lookup.zone.wire()})});
    add_server_addresses(lookup, inside, reply.additional);
    return true;
  }
  if (labels == options_.server_labels) {
    add_server_addresses(lookup, inside, reply.answer);
    std::erase_if(reply.answer, [&](const dns::Record& record) { return !lookup.asks_for(record.type); });
  }
  if (options_.server_labels.ends_with(labels)) return true;
  if (options_.is_reserved(labels)) return false;
  if (dns::is_reverse(name)) return look_up_ptr_records(lookup);
  if (name.parent() == lookup.zone) return inside.has_names_in(name.first_label());

  dns::NameView service_name = name;
  while (service_name.parent().parent() != lookup.zone) service_name = service_name.parent();
  const ServiceRecords* service =
      lookup.view.find_service(service_name.wire().substr(0, service_name.size() - lookup.zone.size()));
  if (service == nullptr) return false;
  if (look_up_in_service(lookup, *service, service_name)) return true;
  // As in CoreDNS, any one label before a Service that has external addresses stands for the Service.
  return name.parent() == service_name && !service->is_headless() && service->hosts().empty() &&
         look_up_in_service(lookup, *service, name);
}

bool ExternalZone::look_up_ptr_records(Lookup& lookup) const {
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

void ExternalZone::add_server_addresses(Lookup& lookup, const Catalog::View& inside,
                                        std::vector<dns::Record>& section) const {
  const dns::NameView owner(lookup.reply.keep({options_.server_labels, lookup.zone.wire()}));
  const auto add = [&](const Address& address) {
    if (std::ranges::count(section, address.bytes(), &dns::Record::data) == 0)
      section.push_back(lookup.reply.address_record(owner, options_.ttl, address));
  };
  // Use the external addresses of the Services that have this server as an endpoint, or else its own addresses.
  bool is_behind_service = false;
  const auto add_all = [&](const ServiceRecords& outside) {
    std::ranges::for_each(outside.cluster_ips(), add);
    if (!outside.is_headless()) return;
    for (const ServiceRecords::Host& host : outside.hosts().first(std::min(outside.hosts().size(), max_servers)))
      add(outside.address(host));
  };
  for (const Address& own : options_.own_addresses) {
    const auto consider = [&](const ServiceRecords& service) {
      if (service.by_address(own).empty()) return;
      is_behind_service = true;
      if (const ServiceRecords* outside = lookup.view.find_service(service.key())) add_all(*outside);
      lookup.view.for_hidden_services([&](const ServiceRecords& outside) {
        if (outside.key() == service.key()) add_all(outside);
      });
    };
    inside.for_services_at(own, consider);
    inside.for_hidden_services(consider);
  }
  if (!is_behind_service) std::ranges::for_each(options_.own_addresses, add);
}

std::vector<dns::Name> ExternalZone::transferable_zones() const {
  if (internal_->transfer_snapshot() == nullptr) return {};
  std::vector<dns::Name> zones = options_.zones.names();
  std::erase_if(zones, dns::is_reverse);
  return zones;
}

std::optional<dns::ZoneCopy> ExternalZone::copy_zone(dns::NameView zone, dns::Exchange& exchange) const {
  if (!internal_->is_ready() || internal_->is_provisional()) return std::nullopt;
  Viewer viewer(*internal_, exchange);
  const Catalog::View view(*internal_->external, exchange, viewer);
  const Catalog::View inside(*internal_, exchange, viewer);
  const dns::Question servers{zone, dns::Type::ns};
  Lookup apex{servers, zone, view, options_, exchange.reply, exchange.worker.random};
  look_up(apex, inside);
  add_server_addresses(apex, inside, exchange.reply.answer);
  return copy_services(apex, *internal_->external);
}

}  // namespace rollcall::zones
