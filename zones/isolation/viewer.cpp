#include "zones/isolation/viewer.hpp"

#include <utility>

#include "zones/catalog/catalog.hpp"

namespace rollcall::zones {
namespace {

/// The embedded cluster's pods have loopback addresses, but never 127.0.0.1.
bool may_be_a_pod(const Address& address) {
  const std::string_view bytes = address.bytes();
  const bool is_link_local = bytes.starts_with(address.is_v4() ? "\xa9\xfe" : "\xfe\x80");
  const bool is_localhost = address.is_v4() ? bytes == std::string_view("\x7f\0\0\1", 4) : address.is_loopback();
  return !is_link_local && !is_localhost;
}

}  // namespace

Viewer::Viewer(const Catalog& home, dns::Exchange& exchange)
    : home_(home), directory_(home.tenants.get()), exchange_(exchange) {
  // Any pod can subscribe without the shared secret, and an invalidation would tell it that a hidden name has changed.
  // This covers shared names too, because the pod could choose one whose tag collides with a hidden name's.
  if (exchange.request.arrival.is_anonymous && is_isolating()) exchange.request.mark_unique();
}

void Viewer::identify() {
  const dns::Request& request = exchange_.request;
  if (request.arrival.is_anonymous) {
    identity_ = {.is_final = true};
    return;
  }
  const Address& client = request.client_address();
  identity_ = directory_->identify(client, exchange_.worker.index);
  if (request.arrival.validity != nullptr) {
    request.depend_on(dns::client_tag(client));
    request.depend_on(tag::ns(identity_->ns()));
  }

  // Saved state may have been written without the pods.
  if (!home_.is_ready() || (!home_.knows_pods() && !directory_->rules().is_unrestricted(client))) identity_.emplace();
  identity_->is_final |= !may_be_a_pod(client);
}

void Viewer::note_private() const {
  if (dns::Validity* validity = exchange_.request.arrival.validity) validity->is_private = true;
}

bool Viewer::may_see(const ServiceRecords& service) {
  const TenantDirectory::Identity& client = identity();
  // A namespace's pods and Services do not move to a new tenant at the same instant, so a pod always sees its own
  // namespace.
  return client.tenant == service.tenant() || client.is_unrestricted || client.ns() == service.ns();
}

bool Viewer::sees(const ServiceRecords& service) {
  if (service.tenant().is_everyone()) return true;
  const bool is_visible = may_see(service);
  is_visible ? note_private() : note_hidden(service);
  return is_visible;
}

void Viewer::note_hidden(const ServiceRecords& service) const {
  const dns::Request& request = exchange_.request;
  if (std::string* hidden = request.arrival.hidden_service) {
    *hidden =
        watch::Key{std::string(service.ns()), std::string(dns::NameView(service.key()).first_label())}.to_string();
  } else if (identity_->is_dns_pod) {
    directory_->warn_of_dns_pod(request.client_for_bookkeeping().address);
  }
}

void Viewer::observe(const ServiceRecords& service) {
  if (service.tenant().is_everyone() || may_see(service)) return;
  note_hidden(service);
  count_lookup_in(service.ns());
}

void Viewer::observe_namespace(std::string_view name) {
  if (!sees_namespace(name)) count_lookup_in(name);
}

void Viewer::count_lookup_in(std::string_view ns) const {
  dns::Request& request = exchange_.request;
  // A node cache must relay every such lookup, so that it is counted. It still keeps the reply for an outage.
  request.limit_age(0);
  // Until the pods are known, every client would be reported.
  if (!home_.is_ready() || !home_.knows_pods()) return;
  if (request.arrival.is_diagnostic() || std::exchange(request.was_observed, true)) return;

  std::string_view from = identity_->ns();
  if (from.empty()) from = identity_->is_final ? "(node)" : "(unknown)";
  if (identity_->is_dns_pod) from = "(dns-pod)";
  if (request.arrival.is_anonymous) from = "(no-secret)";
  directory_->observed_lookups()->add(from, ns, request.now);
}

bool Viewer::sees_namespace(std::string_view name) {
  if (directory_->rules().shared_namespaces.contains(name)) return true;
  const TenantDirectory::Identity& client = identity();
  return client.is_unrestricted || client.ns() == name ||
         (client.tenant && directory_->has_namespace(*client.tenant, name, exchange_.worker.index));
}

void Viewer::note_absence_in(std::string_view ns) {
  if (!directory_->rules().shared_namespaces.contains(ns)) identity();
}

std::optional<dns::Outcome> Viewer::hold_unidentified_client(std::string_view source) {
  dns::Request& request = exchange_.request;
  const auto fail = [&](dns::Rcode rcode) {
    exchange_.reply.fail(rcode, source);
    request.limit_age(0);
    return dns::Outcome::answered;
  };
  if (!home_.is_ready() || !home_.knows_pods()) return fail(dns::Rcode::server_failure);
  // Holding the query is pointless while a watch is broken, because no event can identify the client.
  if (request.was_held || request.is_refresh || !home_.is_current()) return std::nullopt;

  const size_t worker = exchange_.worker.index;
  const Address client = request.client_address();
  const Instant until = directory_->unidentified_clients().note_query(client, request.now);
  if (request.now >= until) return std::nullopt;
  const Handle permit = directory_->unidentified_clients().admit(client);
  if (!permit) return fail(dns::Rcode::refused);
  request.hold = {
      until, [directory = directory_, client, worker, permit] { return directory->identify(client, worker).is_final; }};
  return dns::Outcome::waiting;
}

dns::Outcome Viewer::finish(dns::Outcome outcome) const {
  const bool is_behind_anonymous_cache = identity_ && exchange_.request.arrival.is_anonymous && is_isolating();
  if (!(is_unidentified() || is_behind_anonymous_cache) || outcome != dns::Outcome::answered) return outcome;
  exchange_.request.limit_age(0);
  for (auto* section : exchange_.reply.sections()) {
    for (dns::Record& record : *section) record.ttl = 0;
  }
  return outcome;
}

}  // namespace rollcall::zones
