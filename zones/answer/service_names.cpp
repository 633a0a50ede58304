#include <algorithm>

#include "dns/wire/bytes.hpp"
#include "zones/answer/lookup.hpp"

namespace rollcall::zones {
namespace {

using dns::NameView;
using dns::Reply;
using dns::Type;
using Host = ServiceRecords::Host;
using Port = ServiceRecords::Port;

constexpr size_t srv_weight_offset = 2;
constexpr size_t srv_port_offset = 4;
constexpr size_t srv_target_offset = 6;

/// As in CoreDNS, the underscores of `_http._tcp` are optional.
std::string_view without_underscore(std::string_view label) {
  return label.substr(label.starts_with('_') ? 1 : 0);
}

std::optional<watch::Protocol> protocol_of(std::string_view label) {
  label = without_underscore(label);
  if (label == "tcp") return watch::Protocol::tcp;
  if (label == "udp") return watch::Protocol::udp;
  return label == "sctp" ? std::optional(watch::Protocol::sctp) : std::nullopt;
}

/// Builds the answer for one Service, from all of its ports or only those that the queried name selects.
class ServiceAnswer {
 public:
  ServiceAnswer(Lookup& lookup, const ServiceRecords& service)
      : lookup_(lookup), reply_(lookup.reply), service_(service), ttl_(lookup.ttl_of(service)) {}

  /// An empty `name` picks every named port of the protocol. Returns whether there is any.
  bool pick_ports(watch::Protocol protocol, std::string_view name) {
    protocol_ = protocol;
    port_name_ = name;
    if (!service_.is_headless()) return has_target() && has_picked(service_.ports());
    return std::any_of(service_.hosts().begin(), service_.hosts().end(),
                       [&](const Host& host) { return is_picked(host); });
  }

  /// Returns whether any host is in that topology zone.
  bool pick_zone(std::string_view zone) {
    zone_ = zone;
    return std::ranges::any_of(service_.hosts(), [&](const Host& host) { return is_picked(host); });
  }

  void answer_for_service() {
    if (lookup_.asks_for(Type::srv)) {
      if (service_.is_headless()) {
        add_host_targets(service_.hosts());
      } else if (has_target()) {
        add_service_target();
      }
      share_weights();
    } else if (!service_.is_headless()) {
      for (const Address& ip : service_.cluster_ips()) lookup_.offer(ip, ttl_);
    } else if (lookup_.asks_for_addresses()) {
      add_endpoint_addresses();
    }
  }

  void answer_for_hosts(std::span<const Host> hosts) {
    if (lookup_.asks_for(Type::srv)) {
      add_host_targets(hosts);
      share_weights();
      return;
    }
    for_each_address(hosts, [&](const Address& address) { lookup_.offer(address, ttl_); });
  }

 private:
  bool has_target() const { return service_.is_alias() || !service_.cluster_ips().empty(); }

  bool is_picked(const Port& port) const {
    if (!protocol_) return true;
    const std::string_view name = service_.name(port);
    return port.protocol == *protocol_ && !name.empty() && (port_name_.empty() || name == port_name_);
  }
  bool has_picked(std::span<const Port> ports) const {
    return std::any_of(ports.begin(), ports.end(), [&](const Port& port) { return is_picked(port); });
  }
  bool is_picked(const Host& host) const {
    return (!protocol_ || has_picked(service_.ports(host))) && (zone_.empty() || service_.zone(host) == zone_);
  }

  /// Visits the distinct addresses of hosts that share a label, up to as many as a message can hold.
  template <typename Visit>
  void for_each_address(std::span<const Host> hosts, const Visit& visit) const {
    for (size_t i = 0; i < std::min(hosts.size(), Reply::max_records); ++i) {
      if (i == 0 || service_.address_bytes(hosts[i]) != service_.address_bytes(hosts[i - 1]))
        visit(service_.address(hosts[i]));
    }
  }

  void add_endpoint_addresses() {
    const auto order = service_.by_address();
    // If no message can hold them all, let different clients see different ones.
    size_t next = order.size() > Reply::max_records ? lookup_.random.below(order.size()) : 0;
    const auto address_at = [&](size_t i) { return service_.address_bytes(service_.hosts()[order[i]]); };
    while (next > 0 && address_at(next - 1) == address_at(next)) --next;

    std::string_view last;
    for (size_t left = order.size(); left > 0 && reply_.answer.size() < Reply::max_records; --left) {
      const Host& host = service_.hosts()[order[next]];
      if (++next == order.size()) next = 0;
      if (service_.address_bytes(host) == last || !is_picked(host)) continue;
      last = service_.address_bytes(host);
      lookup_.offer(service_.address(host), ttl_);
    }
  }

  void add_service_target() {
    const auto target =
        service_.is_alias() ? reply_.keep(service_.alias()) : lookup_.name_of(service_, "", lookup_.zone);
    if (!target || !add_srvs(service_.ports(), *target, 0)) return;
    for (const Address& ip : service_.cluster_ips()) add_glue(*target, ip);
  }

  /// The shortest labels come first. A truncated reply then holds as many targets as it can, and of a StatefulSet the
  /// lowest ordinals, for a client such as HAProxy that makes do with it.
  void add_host_targets(std::span<const Host> hosts) {
    for (size_t size = 0; size != SIZE_MAX && !is_full();) size = add_targets_with_label_size(hosts, size);
  }

  /// Returns the next larger size that a label has, or SIZE_MAX.
  size_t add_targets_with_label_size(std::span<const Host> hosts, size_t size) {
    size_t next_size = SIZE_MAX;
    while (!hosts.empty() && !is_full()) {
      const std::string_view label = service_.label(hosts[0]);
      size_t count = 1;
      if (label.size() == size) {
        while (count < hosts.size() && service_.label(hosts[count]) == label) ++count;
        add_host_target(hosts.first(count));
      } else if (label.size() > size) {
        next_size = std::min(next_size, label.size());
      }
      hosts = hosts.subspan(count);
    }
    return next_size;
  }

  void add_host_target(std::span<const Host> hosts) {
    if (std::none_of(hosts.begin(), hosts.end(),
                     [&](const Host& host) { return is_picked(host) && !service_.ports(host).empty(); }))
      return;
    const auto target = lookup_.name_of(service_, service_.label(hosts[0]), lookup_.zone);
    if (!target) return;
    const size_t first = reply_.answer.size();
    for (const Host& host : hosts) add_srvs(service_.ports(host), *target, first);
    for_each_address(hosts, [&](const Address& address) { add_glue(*target, address); });
  }

  /// Adds an SRV record for each selected port. The answers from index `first` on have the same target, and are not
  /// repeated. Returns whether there are any such answers now.
  bool add_srvs(std::span<const Port> ports, NameView target, size_t first) {
    for (const Port& port : ports) {
      const auto same_port = [&](const dns::Record& srv) {
        return dns::load16(&srv.data[srv_port_offset]) == port.number;
      };
      const auto siblings = std::span(reply_.answer).subspan(first);
      if (is_full() || !is_picked(port) || std::any_of(siblings.begin(), siblings.end(), same_port)) continue;
      std::array<char, srv_target_offset> fields{};
      dns::store16(&fields[srv_port_offset], port.number);
      reply_.answer.push_back({lookup_.question.name, Type::srv, lookup_.options.target_ttl.value_or(ttl_),
                               reply_.keep({{fields.data(), fields.size()}, target.wire()})});
      srv_bytes_ += reply_.answer.back().data.size();
    }
    return reply_.answer.size() > first;
  }

  void add_glue(NameView target, const Address& address) {
    if (reply_.additional.size() < Reply::max_records)
      reply_.additional.push_back(reply_.address_record(target, ttl_, address));
  }

  void share_weights() {
    const size_t count = reply_.answer.size();
    for (const dns::Record& srv : reply_.answer) {
      // The cast is safe, because the data is in the reply's own memory.
      dns::store16(const_cast<char*>(&srv.data[srv_weight_offset]),
                   static_cast<uint16_t>(std::max<size_t>(1, 100 / count)));
    }
  }

  bool is_full() const { return srv_bytes_ > dns::max_message_size; }

  Lookup& lookup_;
  Reply& reply_;
  const ServiceRecords& service_;
  uint32_t ttl_;
  std::optional<watch::Protocol> protocol_;
  std::string_view port_name_;
  std::string_view zone_;
  size_t srv_bytes_ = 0;
};

/// `ZONE.pin._zone.SERVICE` has only the hosts in that topology zone. With `prefer` instead of `pin`, it has all hosts
/// if that zone has none.
bool look_up_in_topology_zone(Lookup& lookup, const ServiceRecords& service, std::string_view labels) {
  constexpr std::string_view pin = "\3pin\5_zone";
  constexpr std::string_view prefer = "\6prefer\5_zone";
  if (!service.is_headless() || !service.exists()) return false;
  if (labels == "\5_zone" || labels == pin || labels == prefer) return true;
  if (!labels.ends_with(pin) && !labels.ends_with(prefer)) return false;

  // A zone's name may have dots.
  const size_t size = labels.size() - (labels.ends_with(pin) ? pin : prefer).size();
  const dns::NameText text(NameView::at_start_of(lookup.reply.keep({labels.substr(0, size), NameView().wire()})));
  const std::string_view zone = text;
  ServiceAnswer answer(lookup, service);
  if (!answer.pick_zone(zone.substr(0, zone.size() - 1)) && labels.ends_with(prefer)) answer.pick_zone("");
  answer.answer_for_service();
  return true;
}

/// Whether `labels` come directly before the Service's name in `name`.
bool has_labels_before(NameView name, NameView service_name, std::string_view labels) {
  while (name.size() > service_name.size() + labels.size()) name = name.parent();
  return name.size() == service_name.size() + labels.size() && name.wire().starts_with(labels);
}

/// Looks up `host.cluster.SERVICE`, or the empty non-terminal `cluster.SERVICE`.
bool look_up_imported_member(Lookup& lookup, const ServiceRecords& service, NameView service_name) {
  const NameView name = lookup.question.name;
  if (name.parent().size() == service_name.size()) {
    const std::string_view suffix = lookup.reply.keep({".", name.first_label()});
    return std::ranges::any_of(service.hosts(),
                               [&](const Host& host) { return service.label(host).ends_with(suffix); });
  }
  const auto hosts = service.hosts_named(lookup.reply.keep({name.first_label(), ".", name.parent().first_label()}));
  if (hosts.empty() || name.parent().parent().size() != service_name.size()) return false;
  ServiceAnswer(lookup, service).answer_for_hosts(hosts);
  return true;
}

/// Tells a subscribed cache which endpoints the reply depends on.
void note_endpoints(const Lookup& lookup, const ServiceRecords& service, NameView service_name) {
  const NameView name = lookup.question.name;
  if (name.size() == service_name.size()) {
    if (service.is_headless()) lookup.view.note_endpoints(service.key());
    return;
  }
  const std::string_view label = name.first_label();
  const bool is_of_one_member = name.parent().size() == service_name.size() && !lookup.options.imported &&
                                !lookup.asks_for(Type::srv) && !label.starts_with('_') && !protocol_of(label);
  if (is_of_one_member) return lookup.view.note_member(service.key(), label);
  // The SRV records of a cluster IP come from the Service's own ports.
  if (service.is_headless() || name.parent().size() == service_name.size() || lookup.options.imported)
    lookup.view.note_endpoints(service.key());
}

}  // namespace

dns::ExtendedError explain_denial(const Lookup& lookup) {
  constexpr uint16_t other_error = 0;
  constexpr std::array<std::string_view, 3> phrases{"not ready", "terminating", "no such member"};
  const ServiceRecords& service = *lookup.headless;
  const NameView name = lookup.question.name;
  const size_t service_size = service.key().size() + lookup.options.services_label.size() + lookup.zone.size();
  if (!service.exists() && (name.size() == service_size || name.first_label().starts_with('_')))
    return {other_error, "no ready endpoints"};
  const Absence why = name.parent().size() == service_size ? service.absence_of(name.first_label()) : Absence::unknown;
  return {other_error, phrases.at(static_cast<size_t>(why))};
}

bool look_up_in_service(Lookup& lookup, const ServiceRecords& service, NameView service_name) {
  const NameView name = lookup.question.name;
  if (service.is_headless()) lookup.headless = &service;
  note_endpoints(lookup, service, service_name);
  // A load balancer's host name is the target of its Service's SRV records.
  const bool wants_ports =
      lookup.options.is_external && (name.size() != service_name.size() || lookup.asks_for(Type::srv));
  if (service.is_alias() && !wants_ports) {
    if (name.size() == service_name.size()) lookup.alias = lookup.reply.keep(service.alias());
    return lookup.alias.has_value();
  }

  ServiceAnswer answer(lookup, service);
  if (name.size() == service_name.size()) {
    answer.answer_for_service();
    return service.exists();
  }

  if (lookup.options.zonal && has_labels_before(name, service_name, "\5_zone")) {
    const bool has_directive = name.parent().size() == service_name.size() ||
                               has_labels_before(name, service_name, "\3pin\5_zone") ||
                               has_labels_before(name, service_name, "\6prefer\5_zone");
    return has_directive &&
           look_up_in_topology_zone(lookup, service, name.wire().substr(0, name.size() - service_name.size()));
  }
  if (lookup.options.imported && look_up_imported_member(lookup, service, service_name)) return true;
  if (name.parent().size() == service_name.size()) {
    if (const auto hosts = service.hosts_named(name.first_label()); !hosts.empty()) {
      answer.answer_for_hosts(hosts);
      return true;
    }
    // Without its underscore this could be a host name on its way down a search list, which NODATA would end for musl.
    const auto protocol = name.first_label().starts_with('_') ? protocol_of(name.first_label()) : std::nullopt;
    return protocol && answer.pick_ports(*protocol, "");
  }

  if (name.parent().parent().size() != service_name.size()) return false;
  const auto protocol = protocol_of(name.parent().first_label());
  const std::string_view port_name = without_underscore(name.first_label());
  if (!protocol || port_name.empty() || !answer.pick_ports(*protocol, port_name)) return false;
  answer.answer_for_service();
  return true;
}

}  // namespace rollcall::zones
