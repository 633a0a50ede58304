#include "zones/answer/zone_copy.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "dns/wire/bytes.hpp"

namespace rollcall::zones {
namespace {

dns::OwnedRecord owned(const dns::Record& record) {
  return {dns::Name(record.owner), record.type, record.ttl, std::string(record.data)};
}

/// Lists Services' records a few at a time, so that even the largest holds nobody up.
class ServiceCopier {
 public:
  ServiceCopier(Ledger::Copy ledger, const Lookup& apex)
      : ledger_(std::move(ledger)),
        options_(apex.options),
        suffix_(options_.services_label + std::string(apex.zone.wire())) {
    for (const dns::Record& record : apex.reply.answer) head_.push_back(owned(record));
    for (const dns::Record& record : apex.reply.additional) {
      if (record.owner.wire().starts_with(options_.server_labels)) head_.push_back(owned(record));
    }
  }

  uint32_t serial() const { return ledger_.serial; }

  bool read_more(std::vector<dns::OwnedRecord>& records) {
    std::ranges::move(std::exchange(head_, {}), std::back_inserter(records));
    if (service_ == ledger_.services.size()) return false;
    const ServiceRecords& service = *ledger_.services[service_];
    const std::string name = dns::NameView(std::string(service.key()) + suffix_).to_text();
    const uint32_t ttl = service.is_headless() ? options_.member_ttl : options_.ttl;
    Sink sink{records, ttl};
    if (host_ < service.hosts().size()) {
      add_host(service, service.hosts()[host_++], name, sink);
      return true;
    }
    if (service.is_alias()) sink.add(name, dns::Type::cname, service.alias().wire());
    for (const Address& ip : service.cluster_ips()) sink.add(name, dns::address_type(ip), ip.bytes());
    if (!service.cluster_ips().empty()) add_ports(service, service.ports(), name, name, 1, sink);
    ++service_;
    host_ = 0;
    return true;
  }

 private:
  struct Sink {
    /// A name that is too long has no records.
    void add(const std::string& owner, dns::Type type, std::string_view data) {
      if (const auto name = dns::Name::parse(owner)) records.push_back({*name, type, ttl, std::string(data)});
    }

    std::vector<dns::OwnedRecord>& records;
    uint32_t ttl;
  };

  static void add_host(const ServiceRecords& service, const ServiceRecords::Host& host, const std::string& name,
                       Sink& sink) {
    const std::string own_name = std::string(service.label(host)) + "." + name;
    const Address address = service.address(host);
    sink.add(own_name, dns::address_type(address), address.bytes());
    if (!service.is_headless()) return;
    sink.add(name, dns::address_type(address), address.bytes());
    const bool is_first_of_its_name = &host == service.hosts_named(service.label(host)).data();
    if (is_first_of_its_name) add_ports(service, service.ports(host), name, own_name, service.name_count() - 1, sink);
  }

  static void add_ports(const ServiceRecords& service, std::span<const ServiceRecords::Port> ports,
                        const std::string& name, const std::string& target, size_t targets, Sink& sink) {
    const auto target_name = dns::Name::parse(target);
    if (!target_name) return;
    std::set<uint16_t> numbers;
    for (const ServiceRecords::Port& port : ports) numbers.insert(port.number);
    const auto add = [&](const std::string& owner, uint16_t number, size_t siblings) {
      std::string data(6, '\0');
      dns::store16(&data[2], static_cast<uint16_t>(std::max<size_t>(1, 100 / siblings)));
      dns::store16(&data[4], number);
      sink.add(owner, dns::Type::srv, data.append(target_name->view().wire()));
    };
    for (const uint16_t number : numbers) add(name, number, targets * numbers.size());
    for (const ServiceRecords::Port& port : ports) {
      if (!service.name(port).empty())
        add("_" + std::string(service.name(port)) + "._" + to_lower(to_string(port.protocol)) + "." + name, port.number,
            targets);
    }
  }

  Ledger::Copy ledger_;
  AnswerOptions options_;
  std::string suffix_;
  std::vector<dns::OwnedRecord> head_;
  size_t service_ = 0;
  size_t host_ = 0;
};

}  // namespace

dns::ZoneCopy copy_services(Lookup& apex, const Catalog& catalog) {
  const auto copy = std::make_shared<ServiceCopier>(catalog.ledger()->copy(), apex);
  dns::OwnedRecord soa = owned(make_soa(apex, apex.options.ttl));
  dns::store32(&soa.data[soa.data.size() - dns::soa_numbers_size], copy->serial());
  return {std::move(soa), [copy](std::vector<dns::OwnedRecord>& records) { return copy->read_more(records); }};
}

}  // namespace rollcall::zones
