#include <algorithm>

#include "dns/wire/bytes.hpp"
#include "dns/wire/reverse.hpp"
#include "zones/answer/lookup.hpp"

namespace rollcall::zones {
namespace {

using dns::NameView;
using dns::Record;
using dns::Type;

constexpr std::string_view server_labels = "\2ns\3dns";
/// The version of the Kubernetes DNS specification, as TXT data.
constexpr std::string_view specification_version = "\0051.1.0";
constexpr uint32_t version_ttl = 28800;
constexpr uint32_t max_soa_ttl = 300;

void add_once(std::vector<Record>& section, const Record& record) {
  const auto same = [&](const Record& other) { return other.owner == record.owner && other.data == record.data; };
  if (section.size() < 16 && std::none_of(section.begin(), section.end(), same)) section.push_back(record);
}

/// Visits each name and address under which this server is reached: those of the Services that have it as an endpoint,
/// or else `ns.dns` with its own addresses.
template <typename Visit>
void for_each_server(Lookup& lookup, NameView zone, const Visit& visit) {
  bool found = false;
  for (const Address& own : lookup.options.own_addresses) {
    const auto consider = [&](const ServiceRecords& service) {
      const auto hosts = service.by_address(own);
      if (hosts.empty()) return;
      const auto name =
          lookup.name_of(service, service.is_headless() ? service.label(service.hosts()[hosts[0]]) : "", zone);
      if (!name) return;
      found = true;
      if (service.is_headless()) visit(*name, own);
      for (const Address& ip : service.cluster_ips()) visit(*name, ip);
    };
    lookup.view.for_services_at(own, consider);
    lookup.view.for_hidden_services(consider);
  }
  if (found) return;
  const NameView fallback(lookup.reply.keep({server_labels, zone.wire()}));
  for (const Address& own : lookup.options.own_addresses) visit(fallback, own);
}

void answer_at_apex(Lookup& lookup) {
  dns::Reply& reply = lookup.reply;
  const uint32_t ttl = lookup.options.ttl;
  if (lookup.asks_for(Type::soa)) reply.answer.push_back(make_soa(lookup, ttl));
  if (!lookup.asks_for(Type::ns)) return;
  const NameView zone = dns::is_reverse(lookup.zone) ? lookup.options.primary_zone.view() : lookup.zone;
  for_each_server(lookup, zone, [&](NameView name, const Address& address) {
    add_once(reply.answer, {lookup.question.name, Type::ns, ttl, name.wire()});
    add_once(reply.additional, reply.address_record(name, ttl, address));
  });
}

}  // namespace

bool look_up_about_zone(Lookup& lookup) {
  const NameView name = lookup.question.name;
  const std::string_view labels = name.wire().substr(0, name.size() - lookup.zone.size());
  if (labels.empty()) {
    answer_at_apex(lookup);
  } else if (labels == "\013dns-version") {
    if (lookup.asks_for(Type::txt))
      lookup.reply.answer.push_back({name, Type::txt, version_ttl, specification_version});
  } else if (labels == server_labels) {
    for_each_server(lookup, lookup.zone, [&](NameView /*server*/, const Address& address) {
      const Record record = lookup.reply.address_record(name, lookup.options.ttl, address);
      if (lookup.asks_for(record.type)) add_once(lookup.reply.answer, record);
    });
  } else {
    // That includes `dns`, above `ns.dns`. It is a common host name, and NODATA would end musl's search for it.
    return false;
  }
  return true;
}

Record make_soa(Lookup& lookup, uint32_t ttl) {
  std::array<char, dns::soa_numbers_size> numbers;
  char* next = numbers.data();
  // Refresh, retry and expiry are CoreDNS's.
  const uint32_t serial = lookup.asks_for(Type::soa) ? lookup.view.announced_serial() : lookup.view.serial();
  for (const uint32_t number : {serial, 7200U, 1800U, 86400U, ttl}) {
    dns::store32(next, number);
    next += 4;
  }
  const std::string_view zone = lookup.zone.wire();
  return {
      lookup.zone, Type::soa, lookup.options.is_external ? ttl : std::min(ttl, max_soa_ttl),
      lookup.reply.keep(
          {lookup.options.server_labels, zone, lookup.options.mailbox_labels, zone, {numbers.data(), numbers.size()}})};
}

}  // namespace rollcall::zones
