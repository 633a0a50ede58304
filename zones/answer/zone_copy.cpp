#include "zones/answer/zone_copy.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "dns/wire/bytes.hpp"

namespace rollcall::zones {
namespace {

using Hosts = std::span<const ServiceRecords::Host>;
using Ports = std::span<const ServiceRecords::Port>;
using OwnedRecords = std::vector<dns::OwnedRecord>;

/// Lists one Service's records a few at a time, so that even the largest does not stall a worker. Unlike a reply, the
/// list has no size limit.
class ServiceCopier {
 public:
  ServiceCopier(const ServiceRecords& service, std::string name, const AnswerOptions& options)
      : service_(service),
        name_(std::move(name)),
        options_(options),
        ttl_(service.is_headless() ? options.member_ttl : options.ttl) {
    scopes_.push_back({name_});
    if (options.is_external && !service.is_headless() && service.hosts().empty()) scopes_.push_back({"*." + name_});
    add_port_scopes();
    if (options.zonal && service.is_headless() && service.exists()) add_zone_scopes();
  }

  /// Returns false, having added nothing, once all records have been listed.
  bool read_more(OwnedRecords& records) {
    if (scope_ < scopes_.size()) {
      if (service_.is_headless() && host_ < service_.hosts().size()) {
        add_endpoint(scopes_[scope_], host_++, records);
        return true;
      }
      if (!service_.is_headless()) add_service(scopes_[scope_], records);
      ++scope_;
      host_ = 0;
      return true;
    }
    if (host_ == service_.hosts().size()) return false;
    const Hosts hosts = hosts_sharing_label(host_);
    add_member(hosts, records);
    host_ += hosts.size();
    return true;
  }

 private:
  /// A name that stands for the whole Service, or for one port or topology zone of it.
  struct Scope {
    std::string owner;
    const ServiceRecords::Port* port = nullptr;
    std::string_view zone = {};
    /// For a headless Service, the address listed last, and the number of SRV records that share the weight.
    std::string_view last_address = {};
    size_t srv_count = 0;
  };

  void add_port_scopes() {
    std::set<std::pair<std::string_view, watch::Protocol>> seen;
    const auto add_all = [&](Ports ports) {
      for (const ServiceRecords::Port& port : ports) {
        const std::string_view name = service_.name(port);
        if (name.empty() || !seen.emplace(name, port.protocol).second) continue;
        scopes_.push_back({"_" + std::string(name) + "._" + to_lower(to_string(port.protocol)) + "." + name_, &port});
      }
    };
    if (!service_.is_headless()) return add_all(service_.ports());
    std::set<uint16_t> sets;
    for (const ServiceRecords::Host& host : service_.hosts()) {
      if (sets.insert(host.port_set).second) add_all(service_.ports(host));
    }
  }

  void add_zone_scopes() {
    std::set<std::string_view> zones;
    for (const ServiceRecords::Host& host : service_.hosts()) zones.insert(service_.zone(host));
    zones.erase("");
    scopes_.push_back({"*.prefer._zone." + name_});
    for (const std::string_view zone : zones) {
      for (const char* directive : {".pin._zone.", ".prefer._zone."})
        scopes_.push_back({std::string(zone).append(directive).append(name_), nullptr, zone});
    }
  }

  /// The run of hosts that starts at index `first` and shares its label.
  Hosts hosts_sharing_label(size_t first) const {
    const Hosts rest = service_.hosts().subspan(first);
    return {rest.begin(), std::ranges::find_if(
                              rest, [&](const auto& host) { return service_.label(host) != service_.label(rest[0]); })};
  }

  std::string name_of(Hosts hosts) const { return std::string(service_.label(hosts[0])) + "." + name_; }

  std::set<uint16_t> numbers_in(const Scope& scope, Ports ports) const {
    std::set<uint16_t> numbers;
    for (const ServiceRecords::Port& port : ports) {
      if (scope.port == nullptr ||
          (port.protocol == scope.port->protocol && service_.name(port) == service_.name(*scope.port)))
        numbers.insert(port.number);
    }
    return numbers;
  }

  bool is_in(const Scope& scope, const ServiceRecords::Host& host) const {
    return (scope.zone.empty() || service_.zone(host) == scope.zone) &&
           (scope.port == nullptr || !numbers_in(scope, service_.ports(host)).empty());
  }

  /// The ports of the SRV records that target `hosts`, which share a label.
  std::set<uint16_t> numbers_in(const Scope& scope, Hosts hosts) const {
    std::set<uint16_t> numbers;
    const auto counts = [&](const auto& host) { return is_in(scope, host) && !service_.ports(host).empty(); };
    if (std::ranges::none_of(hosts, counts) || !dns::Name::parse(name_of(hosts))) return numbers;
    for (const ServiceRecords::Host& host : hosts) numbers.merge(numbers_in(scope, service_.ports(host)));
    return numbers;
  }

  /// Stops counting at 100, beyond which every weight is 1.
  size_t count_srvs(const Scope& scope) const {
    size_t count = 0;
    for (size_t first = 0; first < service_.hosts().size() && count < 100; first += hosts_sharing_label(first).size())
      count += numbers_in(scope, hosts_sharing_label(first)).size();
    return count;
  }

  void add_service(const Scope& scope, OwnedRecords& records) const {
    // A name with a CNAME can have no other records.
    if (service_.is_alias() && scope.port == nullptr)
      return add(scope.owner, dns::Type::cname, service_.alias().wire(), records);
    // Only a load balancer's host name has ports, and an ExternalName has none.
    if (service_.is_alias() ? !options_.is_external : service_.cluster_ips().empty()) return;
    for (const Address& ip : service_.cluster_ips()) add(scope.owner, dns::address_type(ip), ip.bytes(), records);
    const std::set<uint16_t> numbers = numbers_in(scope, service_.ports());
    add_srvs(scope.owner, numbers, service_.is_alias() ? service_.alias().to_text() : name_, numbers.size(), records);
  }

  /// Adds the record of the `index`th address, and the SRV records of the `index`th host in order of label.
  void add_endpoint(Scope& scope, size_t index, OwnedRecords& records) const {
    const Hosts all = service_.hosts();
    if (index == 0) scope.srv_count = count_srvs(scope);
    const ServiceRecords::Host& host = all[service_.by_address()[index]];
    if (is_in(scope, host) && service_.address_bytes(host) != scope.last_address) {
      scope.last_address = service_.address_bytes(host);
      add(scope.owner, dns::address_type(service_.address(host)), scope.last_address, records);
    }
    if (index > 0 && service_.label(all[index]) == service_.label(all[index - 1])) return;
    const Hosts hosts = hosts_sharing_label(index);
    add_srvs(scope.owner, numbers_in(scope, hosts), name_of(hosts), scope.srv_count, records);
  }

  void add_member(Hosts hosts, OwnedRecords& records) const {
    const std::string name = name_of(hosts);
    std::set<Address> addresses;
    for (const ServiceRecords::Host& host : hosts) addresses.insert(service_.address(host));
    for (const Address& address : addresses) add(name, dns::address_type(address), address.bytes(), records);
    const std::set<uint16_t> numbers = numbers_in({}, hosts);
    add_srvs(name, numbers, name, numbers.size(), records);
  }

  void add_srvs(const std::string& owner, const std::set<uint16_t>& numbers, const std::string& target, size_t siblings,
                OwnedRecords& records) const {
    const auto target_name = dns::Name::parse(target);
    if (!target_name) return;
    for (const uint16_t number : numbers) {
      std::string data(6, '\0');
      dns::store16(&data[2], static_cast<uint16_t>(std::max<size_t>(1, 100 / siblings)));
      dns::store16(&data[4], number);
      add(owner, dns::Type::srv, data.append(target_name->view().wire()), records);
    }
  }

  /// A name that is too long has no records.
  void add(const std::string& owner, dns::Type type, std::string_view data, OwnedRecords& records) const {
    const bool has_target = type == dns::Type::srv || type == dns::Type::cname;
    if (const auto name = dns::Name::parse(owner))
      records.push_back({*name, type, has_target ? options_.target_ttl.value_or(ttl_) : ttl_, std::string(data)});
  }

  const ServiceRecords& service_;
  std::string name_;
  const AnswerOptions& options_;
  uint32_t ttl_;
  std::vector<Scope> scopes_;
  size_t scope_ = 0;
  size_t host_ = 0;
};

class ZoneCopier {
 public:
  ZoneCopier(TransferSnapshot::Copy snapshot, const Lookup& apex)
      : snapshot_(std::move(snapshot)),
        options_(apex.options),
        suffix_(options_.services_label + std::string(apex.zone.wire())) {
    for (const dns::Record& record : apex.reply.answer) head_.push_back(dns::OwnedRecord::copy_of(record));
  }

  uint32_t serial() const { return snapshot_.serial; }

  bool read_more(OwnedRecords& records) {
    if (!head_.empty()) {
      std::ranges::move(std::exchange(head_, {}), std::back_inserter(records));
      return true;
    }
    if (service_ && service_->read_more(records)) return true;
    if (next_ == snapshot_.services.size()) return false;
    const ServiceRecords& service = *snapshot_.services[next_++];
    const std::string labels = std::string(service.key()) + options_.services_label;
    if (!options_.is_reserved(labels) && service.key().size() + suffix_.size() <= dns::max_name_size)
      service_.emplace(service, dns::NameView(std::string(service.key()) + suffix_).to_text(), options_);
    return true;
  }

 private:
  TransferSnapshot::Copy snapshot_;
  AnswerOptions options_;
  std::string suffix_;
  OwnedRecords head_;
  size_t next_ = 0;
  std::optional<ServiceCopier> service_;
};

}  // namespace

dns::ZoneCopy copy_services(Lookup& apex, const Catalog& catalog) {
  TransferSnapshot::Copy snapshot = catalog.transfer_snapshot()->copy();
  std::erase_if(snapshot.services, [&](const auto& service) { return !apex.view.shows(*service); });
  const size_t held_bytes = std::span(snapshot.services).size_bytes();
  const auto copy = std::make_shared<ZoneCopier>(std::move(snapshot), apex);
  auto soa = dns::OwnedRecord::copy_of(make_soa(apex, apex.options.ttl));
  dns::store32(&soa.data[soa.data.size() - dns::soa_numbers_size], copy->serial());
  return {std::move(soa), [copy](OwnedRecords& records) { return copy->read_more(records); }, held_bytes};
}

}  // namespace rollcall::zones
