#include "zones/answer/cluster_zone.hpp"

#include <algorithm>

#include "dns/pipeline/router.hpp"
#include "dns/wire/reverse.hpp"
#include "zones/answer/ancestors.hpp"
#include "zones/answer/zone_copy.hpp"

namespace rollcall::zones {
namespace {

using dns::NameView;
using dns::Outcome;

constexpr dns::ExtendedError not_ready{14, "waiting for the cluster's objects"};

std::optional<Address> parse_dashed(std::string_view label) {
  const bool v4 = std::count(label.begin(), label.end(), '-') == 3 && label.find("--") == std::string_view::npos;
  std::array<char, dns::max_label_size> text{};
  std::replace_copy(label.begin(), label.end(), text.begin(), '-', v4 ? '.' : ':');
  if (label.find_first_of(".:") != std::string_view::npos) return std::nullopt;
  return Address::parse({text.data(), label.size()});
}

bool look_up_pod(Lookup& lookup, const Ancestors& name) {
  if (name.ns.is_root()) return true;
  const PodMode mode = lookup.options.pods;
  const std::string_view ns = name.ns.first_label();
  if (mode == PodMode::disabled || !lookup.view.has_namespace(ns)) return false;
  if (name.leaf.is_root()) return true;

  const auto address =
      name.leaf.size() == lookup.question.name.size() ? parse_dashed(name.leaf.first_label()) : std::nullopt;
  if (!address || (mode == PodMode::verified && lookup.view.find_pod(*address, ns) == nullptr)) return false;
  lookup.view.note_pod_name_in(ns);
  lookup.offer(*address, lookup.options.ttl);
  return true;
}

bool needs_pods(NameView asked, NameView zone, const AnswerOptions& options) {
  const Ancestors name(asked, zone);
  return options.pods == PodMode::verified && !name.leaf.is_root() && name.group.first_label() == "pod";
}

bool look_up_service(Lookup& lookup, const Ancestors& name) {
  if (name.ns.is_root()) return true;
  if (name.leaf.is_root()) return lookup.view.has_names_in(name.ns.first_label());
  const ServiceRecords* service = lookup.view.find_definition(name.service_key());
  return service != nullptr && look_up_in_service(lookup, *service, name.leaf);
}

bool look_up(Lookup& lookup) {
  if (lookup.question.name.size() == lookup.zone.size()) return look_up_about_zone(lookup);
  if (dns::is_reverse(lookup.question.name)) return look_up_reverse(lookup);
  const Ancestors name(lookup.question.name, lookup.zone);
  if (name.group.first_label() == "svc") return look_up_service(lookup, name);
  if (name.group.first_label() == "pod") return look_up_pod(lookup, name);
  return look_up_about_zone(lookup);
}

void deny(Lookup& lookup, const dns::Query& query, bool provisional) {
  const AnswerOptions& options = lookup.options;
  // Saved state may lack a name that exists, so its negative answers last only a second. SERVFAIL is no alternative,
  // because it ends musl's search list, which would break external names too.
  const uint32_t usual_ttl = lookup.headless != nullptr ? options.member_negative_ttl : options.ttl;
  lookup.reply.authority.push_back(make_soa(lookup, provisional ? 1 : usual_ttl));
  if (lookup.headless != nullptr && lookup.reply.rcode == dns::Rcode::name_error && options.explain_denials &&
      query.edns()) {
    lookup.reply.extended_error = explain_denial(lookup);
  }
}

}  // namespace

void ClusterZone::prefetch(std::span<const NameView> names, const dns::WorkerContext& worker) const {
  std::array<uint32_t, dns::batch_size> hashes;
  size_t count = 0;
  for (const NameView asked : names) {
    // Nearly every lookup is of a Service in the first zone, and a wrong guess costs only time.
    const Ancestors name(asked, options_.primary_zone);
    if (!name.leaf.is_root() && name.group.first_label() == "svc") hashes[count++] = hash_of(name.service_key());
  }
  Catalog::View(*catalog_, worker.index).prefetch_services(std::span(hashes).first(count));
}

Outcome ClusterZone::serve(const dns::Question& question, dns::Exchange& exchange) const {
  const auto match = options_.zones.match(question.name);
  if (!match || question.klass != dns::Class::in) return pass_on(question, exchange);
  const NameView zone = *match;
  dns::Reply& reply = exchange.reply;
  if (!catalog_->is_ready() || (!catalog_->knows_pods() && needs_pods(question.name, zone, options_))) {
    if (options_.fallthrough.contains(question.name)) return pass_on(question, exchange);
    reply.fail(dns::Rcode::server_failure, source_name);
    reply.extended_error = not_ready;
    return Outcome::answered;
  }

  Viewer viewer(*home_, exchange);
  std::optional<NameView> alias;
  {
    // The view ends before any other handler runs, since an alias may lead back here.
    const Catalog::View view(*catalog_, exchange, viewer);
    const bool provisional = catalog_->is_provisional();
    Lookup lookup{question, zone, view, options_, reply, exchange.worker.random};
    reply.rcode = look_up(lookup) ? dns::Rcode::no_error : dns::Rcode::name_error;
    alias = lookup.alias;
    if (reply.answer.empty() && !alias) deny(lookup, exchange.query, provisional);
  }
  if (const auto outcome = viewer.hold_if_unidentified(source_name)) return *outcome;
  if (reply.rcode == dns::Rcode::name_error && options_.fallthrough.contains(question.name)) {
    reply.discard();
    return viewer.finish(pass_on(question, exchange));
  }

  reply.authoritative = true;
  reply.source = source_name;
  return viewer.finish(
      alias ? dns::answer_with_alias({question.name, dns::Type::cname, options_.ttl, alias->wire()}, question, exchange)
            : Outcome::answered);
}

std::vector<dns::Name> ClusterZone::transferable_zones() const {
  if (catalog_->transfer_snapshot() == nullptr) return {};
  std::vector<dns::Name> zones = options_.zones.names();
  std::erase_if(zones, dns::is_reverse);
  return zones;
}

std::optional<dns::ZoneCopy> ClusterZone::copy_zone(NameView zone, dns::Exchange& exchange) const {
  if (!catalog_->is_ready() || catalog_->is_provisional() || (home_->hides_names() && !home_->is_ready()))
    return std::nullopt;
  Viewer viewer(*home_, exchange);
  const Catalog::View view(*catalog_, exchange, viewer);
  const dns::Question servers{zone, dns::Type::ns};
  Lookup apex{servers, zone, view, options_, exchange.reply, exchange.worker.random};
  look_up_about_zone(apex);
  for (const auto& [labels, type] : {std::pair<std::string_view, dns::Type>{options_.server_labels, dns::Type::a},
                                     {options_.server_labels, dns::Type::aaaa},
                                     {"\013dns-version", dns::Type::txt}}) {
    const std::string_view name = exchange.reply.keep({labels, zone.wire()});
    if (name.size() > dns::max_name_size) continue;
    const dns::Question question{NameView(name), type};
    Lookup lookup{question, zone, view, options_, exchange.reply, exchange.worker.random};
    look_up_about_zone(lookup);
  }
  return copy_services(apex, *catalog_);
}

dns::SearchPath ClusterZone::search_path() const {
  const dns::Name& zone = options_.primary_zone;
  const dns::Name services(NameView(std::string("\3svc").append(zone.view().wire())));
  dns::SearchPath path{nullptr, {services, zone}};
  path.first = [catalog = catalog_, services, zone](NameView name_asked,
                                                    dns::Exchange& exchange) -> std::optional<NameView> {
    // Any other name has the same answer for every client, and a node cache can then share it among its pods.
    if (!name_asked.is_within(services) || name_asked.parent().size() <= services.view().size()) return std::nullopt;
    // Addresses are reused, so only a live watch can say which pod has one.
    exchange.request.depend_on(tag::watch_health());
    if (!catalog->is_current() || catalog->is_provisional()) return std::nullopt;
    Viewer viewer(*catalog, exchange);
    const Catalog::View view(*catalog, exchange, viewer);
    const PodRecord* pod = view.find_only_pod(exchange.request.client_address());
    if (pod == nullptr || !pod->has_known_search_path) return std::nullopt;
    // A client that asks for a missing member of an existing Service must not get an external name instead.
    const Ancestors asked(exchange.query.question().name, zone);
    if (!asked.leaf.is_root() && view.find_definition(asked.service_key()) != nullptr) return std::nullopt;
    dns::NameBuffer name;
    if (!name.add_label(pod->ns) || !name.end_with(services)) return std::nullopt;
    // The answer is right only for a pod of this namespace, so the next pod to have the address must not get it.
    if (dns::Validity* validity = exchange.request.arrival.validity;
        validity != nullptr && name_asked.is_within(name.view()))
      validity->is_private = true;
    return exchange.reply.keep(name.view());
  };
  return path;
}

}  // namespace rollcall::zones
