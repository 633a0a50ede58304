#include "zones/answer/fallback.hpp"

#include <algorithm>
#include <utility>

#include "dns/wire/response.hpp"
#include "dns/wire/reverse.hpp"
#include "zones/answer/ancestors.hpp"

namespace rollcall::zones {
namespace {

/// Whether the watched Services are enough to give the address's PTR record. A cluster IP or a hostname belongs to one
/// Service. For any other address, a Service that is not watched may have a better name, or an additional one.
bool has_own_name(const Catalog::View& view, const Address& address) {
  bool found = false;
  view.for_services_at(address, [&](const ServiceRecords& service) {
    found |= std::ranges::count(service.cluster_ips(), address) > 0;
    for (const uint32_t index : service.by_address(address))
      found |= service.hosts()[index].name_class == NameClass::hostname;
  });
  return found;
}

}  // namespace

bool Fallback::is_watched(dns::NameView name, dns::NameView zone, dns::Exchange& exchange) const {
  const Catalog& catalog = *zone_.catalog();
  if (const auto subnet = dns::is_reverse(name) ? dns::subnet_of_reverse_name(name) : std::nullopt)
    return subnet->is_single() && (!has_selector_ || has_own_name(Catalog::View(catalog, exchange), subnet->address));
  const Ancestors above(name, zone);
  if (above.group.first_label() != "svc" || !namespaces_.contains(above.ns.first_label())) return false;
  if (!has_selector_) return true;
  return !above.leaf.is_root() && Catalog::View(catalog, exchange).find_definition(above.service_key()) != nullptr;
}

std::shared_ptr<dns::Cache> Fallback::outage_cache() const {
  const std::lock_guard lock(mutex_);
  if (const uint64_t outage = zone_.catalog()->outages(); std::exchange(outage_, outage) != outage || !outage_cache_) {
    const dns::CacheOptions::Limits limits{.capacity = 1024, .min_ttl = 0};
    outage_cache_ =
        std::make_shared<dns::Cache>(dns::CacheOptions{.success = limits, .denial = limits, .stale_for = 24h},
                                     std::make_shared<std::vector<dns::CacheCounters>>(dns::max_workers));
  }
  return outage_cache_;
}

dns::Outcome Fallback::serve(const dns::Question& question, dns::Exchange& exchange) const {
  const auto zone = zone_.options().zones.match(question.name);
  const Catalog& catalog = *zone_.catalog();
  if (!zone || !catalog.is_ready() || !is_watched(question.name, *zone, exchange)) return skip_next(question, exchange);

  dns::Reply& reply = exchange.reply;
  exchange.request.depend_on(tag::watch_health());
  if (!catalog.is_current()) {
    // The upstream is likely to be fresher than a broken watch. The last known records are used only if it fails too.
    const dns::Outcome outcome = skip_next(question, exchange);
    if (outcome != dns::Outcome::answered) return outcome;
    const auto cache = outage_cache();
    if (!dns::is_error(reply.rcode)) cache->learn(question, exchange);
    if (!dns::is_error(reply.rcode) || cache->fall_back(question, exchange)) return outcome;
    reply.discard();
  }
  const dns::Outcome outcome = pass_on(question, exchange);
  const bool is_unknown = reply.source == ClusterZone::source_name && reply.rcode == dns::Rcode::name_error;
  // An address that we do not know may belong to another namespace, and a Service may just have stopped matching.
  if (!is_unknown || (!dns::is_reverse(question.name) && is_watched(question.name, *zone, exchange))) return outcome;
  reply.discard();
  return skip_next(question, exchange);
}

}  // namespace rollcall::zones
