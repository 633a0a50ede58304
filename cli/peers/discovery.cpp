#include "cli/peers/discovery.hpp"

#include "base/error.hpp"
#include "base/net/resolver.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"
#include "dns/files/hosts_table.hpp"
#include "dns/wire/bytes.hpp"
#include "dns/wire/reverse.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::peers {
namespace {

using dns::Name;
using dns::Type;

/// The offset in an SRV record's RDATA.
constexpr size_t port_offset = 4;
/// A sample takes at most this many lookups of single peers.
constexpr size_t max_sample_lookups = 64;

bool is_address(const dns::OwnedRecord& record) {
  return record.type == Type::a || record.type == Type::aaaa;
}

bool is_service_name(const Name& name) {
  const std::string text = name.to_text();
  const auto labels = split(text, ".");
  return labels.size() > 3 && labels[2] == "svc";
}

bool is_member_name(const Name& name) {
  return !is_service_name(name) && is_service_name(Name(name.view().parent()));
}

InputError not_headless(const Name& name) {
  const std::string text = name.view().to_host_text();
  return InputError(is_member_name(name) ? text + " is one pod's name; ask for " + name.view().parent().to_host_text()
                                         : text + " is not a headless Service, so DNS does not list its members");
}

void require_conclusive(const Name& name, const dns::Answer& answer) {
  if (answer.is_conclusive()) return;
  const char* const advice = answer.is_cut ? "; --replicas N looks up each pod by itself" : "";
  throw LookupFailure("cannot look up " + name.view().to_host_text() + ": " + answer.failure + advice);
}

}  // namespace

std::optional<int> Peer::ordinal() const {
  std::string label = host();
  const auto parsed = watch::Ordinal::of(label);
  const bool dashed = std::any_of(addresses.begin(), addresses.end(),
                                  [&](const Address& address) { return to_dashed(address) == label; });
  return parsed && !dashed ? std::optional(parsed->number) : std::nullopt;
}

std::set<std::string> sets_among(const std::vector<Peer>& peers) {
  std::set<std::string> names;
  for (const Peer& peer : peers) {
    if (const std::string host = peer.host(); peer.ordinal()) names.emplace(watch::Ordinal::of(host)->set);
  }
  return names;
}

Discovery::Discovery(Target target) : target_(std::move(target)) {
  const std::string& name = target_.service;
  const Name given = Name::parse(name).value();

  // ares_search() would hide the search list's NXDOMAINs, and one may say that the Service exists and is empty. So
  // each name is asked by itself. A full name is not searched for, whatever `ndots` says.
  const bool is_full = !target_.servers.empty() || name.ends_with('.') || is_service_name(given);
  for (const std::string& domain : is_full ? std::vector<std::string>() : search_domains()) {
    if (const auto candidate = Name::parse(name + "." + domain)) candidates_.push_back(*candidate);
  }
  candidates_.push_back(given);
}

dns::Answer Discovery::query(const Name& name, Type type) const {
  QueryResult result = query_blocking(name.to_text(), static_cast<uint16_t>(type), target_.servers);
  return dns::Answer::read({.message = std::move(result.message), .failure = std::move(result.failure)}, {name, type});
}

dns::Answer Discovery::as_sample(dns::Answer answer) {
  if (!accepts_samples_ || answer.partial_records.empty()) return answer;
  is_sample_ = true;
  return {.rcode = dns::Rcode::no_error, .records = std::move(answer.partial_records)};
}

dns::Answer Discovery::ask(const Name& name, Type type) {
  dns::Answer answer = as_sample(query(name, type));
  require_conclusive(name, answer);
  return answer;
}

std::vector<Peer> Discovery::members_of(const Name& service, const dns::Answer& all_ports) {
  // One port's records may fit in a reply when those of all ports do not.
  const bool picks_port =
      !target_.port_name.empty() && (target_.is_srv_name || all_ports.is_cut || !all_ports.records.empty());
  if (!picks_port) require_conclusive(service, all_ports);
  std::vector<Peer> peers = from_targets(service, picks_port ? ask_for_port(service) : all_ports);
  if (peers.empty()) return from_addresses(service);
  return peers;
}

Membership Discovery::look_up() {
  for (const Name& service : candidates_) {
    is_sample_ = false;
    const dns::Answer lookup = as_sample(query(service, Type::srv));
    if (lookup.rcode == dns::Rcode::name_error) {
      // Rollcall says this only of a headless Service that exists, and of the names under it.
      if (lookup.remark == "no ready endpoints" && !is_member_name(service))
        return {service.view().to_host_text(), true};
      continue;
    }
    std::vector<Peer> peers = members_of(service, lookup);
    if (peers.empty()) continue;
    if (is_member_name(service) && !peers.front().name.ends_with("." + service.view().to_host_text()))
      throw not_headless(service);
    if (finds_metrics_ports_) {
      const std::set<uint16_t> ports = find_metrics_ports(service);
      for (Peer& peer : peers) peer.metrics_ports = ports;
    }
    std::sort(peers.begin(), peers.end(), [](const Peer& a, const Peer& b) { return natural_less(a.name, b.name); });
    return {service.view().to_host_text(), true, peers, {}, is_sample_};
  }
  // If there is such a Service, it is the candidate that has the shape of one.
  const auto likely = std::find_if(candidates_.begin(), candidates_.end(), is_service_name);
  return {(likely != candidates_.end() ? *likely : candidates_.back()).view().to_host_text()};
}

std::optional<std::string> Discovery::own_service(const std::string& host) const {
  dns::HostsTable hosts;
  try {
    const std::string text = read_byte_lines("/etc/hosts");
    for (const std::string_view line : split(text, "\n")) hosts.add_line(line);
  } catch (const InputError&) {
    return std::nullopt;
  }
  for (const Name& service : candidates_) {
    const auto name = Name::parse(host + "." + service.to_text());
    if (name && (!hosts.addresses_of(*name, Type::a).empty() || !hosts.addresses_of(*name, Type::aaaa).empty()))
      return service.view().to_host_text();
  }
  return std::nullopt;
}

std::set<uint16_t> Discovery::find_metrics_ports(const Name& service) {
  std::set<uint16_t> ports;
  for (const std::string label :
       {"metrics", "http-metrics", "tcp-metrics", "prometheus", "exporter", "monitoring", "jmx"}) {
    const auto name = Name::parse("_" + label + "._tcp." + service.to_text());
    for (const dns::OwnedRecord& record : (name ? ask(*name, Type::srv) : dns::Answer()).records) {
      if (record.type == Type::srv) ports.insert(dns::load16(&record.data[port_offset]));
    }
  }
  return ports;
}

dns::Answer Discovery::ask_for_port(const Name& service) {
  for (const std::string protocol : {"tcp", "udp", "sctp"}) {
    const auto name = Name::parse("_" + target_.port_name + "._" + protocol + "." + service.to_text());
    if (dns::Answer answer = name ? ask(*name, Type::srv) : dns::Answer(); !answer.records.empty()) return answer;
  }
  throw LookupFailure(service.view().to_host_text() + " has no port named " + quote(target_.port_name));
}

std::vector<Peer> Discovery::from_targets(const Name& service, const dns::Answer& answer) {
  std::map<Name, Peer> by_name;
  for (const dns::OwnedRecord& record : answer.records) {
    if (record.type != Type::srv) continue;
    const Name target(dns::NameView(std::string_view(record.data).substr(port_offset + 2)));
    if (target == service) throw not_headless(service);
    by_name[target].ports.insert(dns::load16(&record.data[port_offset]));
  }
  for (const dns::OwnedRecord& glue : answer.additional) {
    if (is_address(glue) && by_name.contains(glue.owner))
      by_name[glue.owner].addresses.push_back(Address::from_bytes(glue.data));
  }

  std::vector<Peer> peers;
  for (auto& [name, peer] : by_name) {
    peer.name = name.view().to_host_text();
    is_sample_ |= peer.addresses.empty() && accepts_samples_ && by_name.size() > max_sample_lookups;
    if (peer.addresses.empty() && !is_sample_) peer.addresses = addresses_of(name);
    std::sort(peer.addresses.begin(), peer.addresses.end());
    peers.push_back(std::move(peer));
  }
  return peers;
}

std::optional<std::string> Discovery::name_at(const Address& address, const std::string& service) const {
  const Name reverse = dns::reverse_name(address);
  const dns::Answer answer = query(reverse, Type::ptr);
  // If the server does not serve reverse names, the peer is listed by address. Any other failure must not make a
  // member lose its name.
  if (answer.rcode != dns::Rcode::refused) require_conclusive(reverse, answer);
  std::optional<std::string> name;
  for (const dns::OwnedRecord& pointer : answer.records) {
    const Name target = pointer.type == Type::ptr ? Name(dns::NameView(pointer.data)) : Name();
    if (!target.view().is_root() && target.view().parent().to_host_text() == service)
      name = target.view().to_host_text();
  }
  return name;
}

std::vector<Peer*> Discovery::add_addresses(const std::vector<Peer*>& peers, Type type) const {
  std::vector<Peer*> existing;
  for (size_t first = 0; first < peers.size(); first += batch_size) {
    std::vector<std::string> names;
    for (size_t i = first; i < std::min(first + batch_size, peers.size()); ++i) names.push_back(peers[i]->name + ".");
    std::vector<QueryResult> results = query_all_blocking(names, static_cast<uint16_t>(type), target_.servers);
    for (size_t i = 0; i < names.size(); ++i) {
      const auto name = Name::parse(names[i]);
      if (!name) throw InputError(quote(names[i]) + " is not a domain name");
      const dns::Answer answer = dns::Answer::read(
          {.message = std::move(results[i].message), .failure = std::move(results[i].failure)}, {*name, type});
      require_conclusive(*name, answer);
      Peer* peer = peers[first + i];
      if (answer.rcode == dns::Rcode::no_error) existing.push_back(peer);
      for (const dns::OwnedRecord& record : answer.records) {
        if (is_address(record)) peer->addresses.push_back(Address::from_bytes(record.data));
      }
      std::sort(peer->addresses.begin(), peer->addresses.end());
    }
  }
  return existing;
}

std::vector<Peer> Discovery::resolve(const std::vector<std::string>& names, Families families) const {
  std::vector<Peer> peers;
  peers.reserve(names.size());
  std::vector<Peer*> all;
  for (const std::string& name : names) all.push_back(&peers.emplace_back(Peer{name}));
  std::vector<Peer*> existing = add_addresses(all, Type::a);
  if (families == Families::any) std::erase_if(existing, [](const Peer* peer) { return !peer->addresses.empty(); });
  add_addresses(existing, Type::aaaa);
  return peers;
}

std::vector<Peer> Discovery::from_addresses(const Name& service) {
  std::map<std::string, Peer> by_name;
  const std::vector<Address> addresses = addresses_of(service);
  const size_t stride = accepts_samples_ ? addresses.size() / (max_sample_lookups + 1) + 1 : 1;
  is_sample_ |= stride > 1;
  for (size_t i = 0; i < addresses.size(); i += stride) {
    const Address& address = addresses[i];
    const std::string name = name_at(address, service.view().to_host_text()).value_or(address.to_string());
    by_name.try_emplace(name, Peer{name}).first->second.addresses.push_back(address);
  }
  std::vector<Peer> peers;
  for (auto& [name, peer] : by_name) peers.push_back(std::move(peer));
  return peers;
}

std::vector<Address> Discovery::addresses_of(const Name& name) {
  std::vector<Address> addresses;
  for (const Type type : {Type::a, Type::aaaa}) {
    for (const dns::OwnedRecord& record : ask(name, type).records) {
      if (is_address(record)) addresses.push_back(Address::from_bytes(record.data));
    }
  }
  std::sort(addresses.begin(), addresses.end());
  return addresses;
}

}  // namespace rollcall::peers
