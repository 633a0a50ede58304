#pragma once

#include "dns/pipeline/exchange.hpp"
#include "zones/answer/answer_options.hpp"
#include "zones/catalog/catalog.hpp"

namespace rollcall::zones {

/// One question being answered from the catalog.
///
/// Each `look_up` function adds the records of the type asked, and returns whether the name exists. That never depends
/// on the type, and a name with others below it exists (RFC 8020). Everything that goes into the reply is copied, since
/// the reply outlives the view.
struct Lookup {
  const dns::Question& question;
  dns::NameView zone;
  const Catalog::View& view;
  const AnswerOptions& options;
  dns::Reply& reply;
  Random& random;

  /// The headless Service at or below which the name lies, if any.
  const ServiceRecords* headless = nullptr;
  /// For an ExternalName Service, this is set to its target and no records are added.
  std::optional<dns::NameView> alias = {};

  bool asks_for(dns::Type type) const { return question.type == type; }
  bool asks_for_addresses() const { return asks_for(dns::Type::a) || asks_for(dns::Type::aaaa); }
  uint32_t ttl_of(const ServiceRecords& service) const {
    return service.is_headless() ? options.member_ttl : options.ttl;
  }

  /// Adds the address if it is of the family asked.
  void offer(const Address& address, uint32_t ttl) {
    if (asks_for(dns::address_type(address))) reply.answer.push_back(reply.address_record(question.name, ttl, address));
  }

  /// Builds `label.service.namespace.svc.zone`, without `label` if that is empty. Returns nothing if the name is too
  /// long.
  std::optional<dns::NameView> name_of(const ServiceRecords& service, std::string_view label, dns::NameView in_zone) {
    const size_t dot = options.imported ? label.find('.') : std::string_view::npos;
    const char size = static_cast<char>(std::min(dot, label.size()));
    const std::string_view wire =
        reply.keep({{&size, label.empty() ? 0U : 1U}, label, service.key(), options.services_label, in_zone.wire()});
    // The dot of `host.cluster` becomes the second label's size, in the reply's own memory.
    if (dot != std::string_view::npos) const_cast<char&>(wire[1 + dot]) = static_cast<char>(label.size() - dot - 1);
    return wire.size() <= dns::max_name_size ? std::optional(dns::NameView(wire)) : std::nullopt;
  }
};

/// Looks up a name at or below `service_name`, the name of `service`.
bool look_up_in_service(Lookup& lookup, const ServiceRecords& service, dns::NameView service_name);
/// Says why a name at or below `lookup.headless` does not exist, in one of a few fixed phrases.
dns::ExtendedError explain_denial(const Lookup& lookup);
/// Looks up a name within in-addr.arpa or ip6.arpa, below the zone's apex.
bool look_up_reverse(Lookup& lookup);
/// Looks up the apex, or a name that describes the server: `dns-version`, `dns` or `ns.dns`.
bool look_up_about_zone(Lookup& lookup);
/// Makes the zone's SOA record. `ttl` is how long negative answers may be cached.
dns::Record make_soa(Lookup& lookup, uint32_t ttl);

}  // namespace rollcall::zones
