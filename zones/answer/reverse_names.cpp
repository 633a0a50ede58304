#include <algorithm>

#include "dns/wire/reverse.hpp"
#include "zones/answer/lookup.hpp"

namespace rollcall::zones {
namespace {

using dns::NameView;

bool sorts_before(NameView a, NameView b) {
  while (!a.is_root() && !b.is_root() && a.first_label() == b.first_label()) {
    a = a.parent();
    b = b.parent();
  }
  return a.first_label() < b.first_label();
}

/// Collects an address's PTR records: those of the best rank only, headless Services' first, then by name.
/// Clients such as etcd and ZooKeeper check a peer against the first, so the order must never vary.
class PtrRecords {
 public:
  explicit PtrRecords(Lookup& lookup) : lookup_(lookup), records_(lookup.reply.answer) {}

  void consider(const ServiceRecords& service, const Address& address) {
    const auto ips = service.cluster_ips();
    if (std::find(ips.begin(), ips.end(), address) != ips.end()) add(service, "", 0);
    for (const uint32_t index : service.by_address(address)) {
      const ServiceRecords::Host& host = service.hosts()[index];
      add(service, service.label(host), 1 + static_cast<int>(host.name_class));
    }
  }

  /// All records of an RRset must have the same TTL (RFC 2181 section 5.2).
  void finish() {
    for (dns::Record& record : records_) record.ttl = ttl_;
  }

 private:
  /// This bounds the work for one query. No client has a use for more.
  static constexpr size_t max_records = 512;

  void add(const ServiceRecords& service, std::string_view label, int rank) {
    if (rank > best_rank_ || (rank == best_rank_ && records_.size() == max_records)) return;
    const auto target = lookup_.name_of(service, label, lookup_.options.primary_zone);
    if (!target) return;
    if (rank < std::exchange(best_rank_, rank)) {
      records_.clear();
      headless_count_ = 0;
      ttl_ = UINT32_MAX;
    }

    const auto divide = records_.begin() + headless_count_;
    const auto end = service.is_headless() ? divide : records_.end();
    const auto place =
        std::partition_point(service.is_headless() ? records_.begin() : divide, end,
                             [&](const dns::Record& ptr) { return sorts_before(NameView(ptr.data), *target); });
    if (place != end && place->data == target->wire()) return;
    records_.insert(place, {lookup_.question.name, dns::Type::ptr, 0, target->wire()});
    if (service.is_headless()) ++headless_count_;
    ttl_ = std::min(ttl_, lookup_.ttl_of(service));
  }

  Lookup& lookup_;
  std::vector<dns::Record>& records_;
  int best_rank_ = INT32_MAX;
  ptrdiff_t headless_count_ = 0;
  uint32_t ttl_ = 0;
};

}  // namespace

bool look_up_reverse(Lookup& lookup) {
  const auto subnet = dns::subnet_of_reverse_name(lookup.question.name);
  if (!subnet) return false;
  if (!subnet->is_single()) return lookup.view.is_populated(*subnet);

  PtrRecords pointers(lookup);
  lookup.view.for_services_at(subnet->address,
                              [&](const ServiceRecords& service) { pointers.consider(service, subnet->address); });
  pointers.finish();

  const bool exists = !lookup.reply.answer.empty();
  if (!lookup.asks_for(dns::Type::ptr)) lookup.reply.answer.clear();
  return exists;
}

}  // namespace rollcall::zones
