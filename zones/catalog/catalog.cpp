#include "zones/catalog/catalog.hpp"

#include <algorithm>
#include <utility>

#include "dns/wire/reverse.hpp"

namespace rollcall::zones {
namespace {

/// A subnet as a hash key: its family, its length, its significant bytes, and the tenant if it is counted for one.
class PrefixKey {
 public:
  PrefixKey(const Address& address, unsigned bits, const Tenant* owner) : size_(2 + (bits + 7) / 8) {
    bytes_[0] = address.is_v4() ? 4 : 6;
    bytes_[1] = static_cast<char>(bits);
    address.bytes().copy(&bytes_[2], size_ - 2);
    if (bits % 8 != 0) bytes_[size_ - 1] = static_cast<char>(bytes_[size_ - 1] & 0xf0);
    if (owner != nullptr) size_ += owner->bytes().copy(&bytes_[size_], sizeof(Tenant));
  }
  operator std::string_view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 18 + sizeof(Tenant)> bytes_{};
  size_t size_;
};

/// Tracking longer prefixes for each tenant would take as much memory as the addresses themselves. So a tenant is told
/// that every longer prefix exists within one of its own. That causes no false NXDOMAIN, and reveals nothing about
/// other tenants.
unsigned longest_prefix_of_tenant(const Address& address) {
  return address.is_v4() ? 16 : 48;
}

std::vector<Address> without(const std::vector<Address>& these, const std::vector<Address>& those) {
  std::vector<Address> rest;
  std::set_difference(these.begin(), these.end(), those.begin(), those.end(), std::back_inserter(rest));
  return rest;
}

uint32_t index_hash(const PodRecord& pod) {
  return hash_of(pod.address.bytes());
}

uint32_t index_hash(const ServiceRecords& /*hidden*/) {
  return hash_of("");
}

dns::Tag tag_of(const PodRecord& pod) {
  return dns::client_tag(pod.address);
}

dns::Tag tag_of(const ServiceRecords& /*hidden*/) {
  return tag::anything();
}

}  // namespace

bool Catalog::View::is_populated(const Subnet& subnet) const {
  const auto has = [&](unsigned bits, const Tenant* owner) {
    const PrefixKey key(subnet.address, bits, owner);
    note(tag::prefix, key);
    return catalog_.prefixes_.contains(key);
  };
  if (viewer_ == nullptr) return has(subnet.bits, nullptr);

  const TenantDirectory::Identity& client = viewer_->identity();
  const unsigned bits = std::min(subnet.bits, longest_prefix_of_tenant(subnet.address));
  const Tenant everyone;
  if (!client.is_unrestricted && has(bits, &everyone)) return true;
  const bool is_found =
      client.is_unrestricted ? has(subnet.bits, nullptr) : client.tenant && has(bits, &*client.tenant);
  if (is_found) viewer_->note_private();
  return is_found;
}

bool Catalog::View::has_namespace(std::string_view name) const {
  note_in(name, tag::ns, name);
  if (viewer_ == nullptr) return catalog_.namespaces_.contains(name);
  if (!viewer_->sees_namespace(name) || !catalog_.namespaces_.contains(name)) return false;
  viewer_->note_presence_of(name);
  return true;
}

void Catalog::View::note_if_shown(dns::Tag changed) const {
  if (viewer_ == nullptr || viewer_->identity().is_unrestricted) return validity_->depend_on(changed);
  validity_->depend_on(tag::shown_to(Tenant(), changed));
  if (const auto& tenant = viewer_->identity().tenant) validity_->depend_on(tag::shown_to(*tenant, changed));
}

void Catalog::isolate(const watch::Isolation& rules, const Log& log) {
  tenants = std::make_unique<TenantDirectory>(rules, log);
  if (!rules.hides_names()) return;

  is_isolated_ = true;
  if (external) external->is_isolated_ = true;
}

void Catalog::replace(std::shared_ptr<const ServiceRecords>& slot, std::shared_ptr<const ServiceRecords> next) {
  if (slot && next ? *slot == *next : slot == next) return;
  const std::vector<Address> before = slot ? slot->addresses() : std::vector<Address>();
  const std::vector<Address> after = next ? next->addresses() : std::vector<Address>();
  note_changes(slot.get(), next.get());
  swap_records(slot, std::move(next), without(after, before), without(before, after));
}

void Catalog::replace(std::shared_ptr<const ServiceRecords>& slot, std::shared_ptr<const ServiceRecords> next,
                      const LabelSet& labels) {
  if (*slot == *next) return;
  std::set<Address> suspects;
  for (const std::string& label : labels) {
    if (slot->has_member_of(*next, label)) continue;
    note_change(tag::member(slot->key(), label));
    for (const ServiceRecords* records : {slot.get(), next.get()}) {
      for (const ServiceRecords::Host& host : records->hosts_named(label)) suspects.insert(records->address(host));
    }
  }
  std::vector<Address> gained;
  std::vector<Address> lost;
  for (const Address& address : suspects) {
    if (const bool had = slot->has(address); had != next->has(address)) (had ? lost : gained).push_back(address);
  }
  swap_records(slot, std::move(next), gained, lost);
}

void Catalog::swap_records(std::shared_ptr<const ServiceRecords>& slot, std::shared_ptr<const ServiceRecords> next,
                           const std::vector<Address>& gained, const std::vector<Address>& lost) {
  const uint32_t hash = hash_of((slot ? slot : next)->key());
  if (snapshot_) snapshot_->stage((slot ? slot : next)->key(), next);

  // Index entries are added before the swap and removed after it, so that readers can always find the published
  // records.
  const auto count_for_tenant = [&](const ServiceRecords& service, const std::vector<Address>& changed, bool is_added) {
    // When a Service moves, its old tenant loses every address and its new tenant gains them all.
    const bool has_moved = slot && next && slot->tenant() != next->tenant();
    for (const Address& address : has_moved ? service.addresses() : changed) {
      count_prefixes(address, &service.tenant(), is_added);
      if (is_added) note_change(tag::shown_to(service.tenant(), tag::address(address)));
    }
  };
  if (next) count_namespace(*next, true);
  for (const Address& address : gained) reverse_.prefetch(hash_of(address.bytes()));
  for (const Address& address : gained) add_address(address, hash);
  if (next && is_isolated_) count_for_tenant(*next, gained, true);
  if (slot && next) {
    services_.replace(hash, slot.get(), next.get());
  } else if (next) {
    services_.insert(hash, next.get());
  } else {
    services_.erase(hash, slot.get());
  }
  for (const Address& address : lost) remove_address(address, hash);
  if (slot && is_isolated_) count_for_tenant(*slot, lost, false);
  if (slot) count_namespace(*slot, false);

  name_count_.set(name_count_.get() + (next ? next->name_count() : 0) - (slot ? slot->name_count() : 0));
  note_change(tag::service((slot ? slot : next)->key()));
  if (auto old = std::exchange(slot, std::move(next))) reclaimer_.retire(std::move(old));
}

void Catalog::note_changes(const ServiceRecords* before, const ServiceRecords* after) {
  const std::string_view key = (before != nullptr ? before : after)->key();
  if (after == nullptr) return note_change(tag::definition(key));
  if (before == nullptr || !before->has_definition_of(*after))
    return note_change(tag::definition(key), after->tenant());
  before->for_each_changed_label(*after, [&](std::string_view label) { note_change(tag::member(key, label)); });
}

void Catalog::replace_hidden(std::shared_ptr<const ServiceRecords>& slot, std::shared_ptr<const ServiceRecords> next) {
  replace_in(hidden_, slot, std::move(next));
}

void Catalog::replace(std::shared_ptr<const PodRecord>& slot, std::shared_ptr<const PodRecord> next) {
  replace_in(pods_, slot, std::move(next));
}

template <typename Records>
void Catalog::replace_in(HashIndex<const Records*>& index, std::shared_ptr<const Records>& slot,
                         std::shared_ptr<const Records> next) {
  if (slot && next ? *slot == *next : slot == next) return;
  if (next) index.insert(index_hash(*next), next.get());
  if (slot) index.erase(index_hash(*slot), slot.get());
  if (next) note_change(tag_of(*next));
  if (slot) note_change(tag_of(*slot));
  if (auto old = std::exchange(slot, std::move(next))) reclaimer_.retire(std::move(old));
}

void Catalog::renew_serial() {
  if (!snapshot_) return;
  snapshot_->renew();
  changed_ = true;
  if (external) external->renew_serial();
}

bool Catalog::owes_serial() const {
  return snapshot_ && (snapshot_->owes_serial() || (external && external->owes_serial()));
}

void Catalog::commit(WallTime now) {
  const auto time = static_cast<uint32_t>(whole_seconds(now.time_since_epoch()));
  if (tenants) tenants->publish_pods(invalidation_);
  const bool changed = std::exchange(changed_, false);
  if (changed || owes_serial()) {
    serial_ = snapshot_ ? snapshot_->commit(time, changed) : time;
    invalidation_.add(tag::anything());
  }
  if (external) external->commit(now);
  if (!ready_) {
    ready_ = true;
    invalidation_ = dns::Invalidation::total();
  }
  reclaimer_.collect();
}

dns::Invalidation Catalog::take_invalidation() {
  dns::Invalidation taken = std::exchange(invalidation_, {});
  const dns::Invalidation outside = external ? external->take_invalidation() : dns::Invalidation();
  for (const dns::Tag tag : outside.tags) taken.add(tag);
  return outside.is_total ? outside : taken;
}

void Catalog::count_namespace(const ServiceRecords& service, bool is_added) {
  if (!service.exists()) return;
  const std::string_view ns = service.ns();
  is_added ? add_namespace(ns) : remove_namespace(ns);
  if (is_isolated_ && service.tenant().is_everyone() &&
      (is_added ? sharing_namespaces_.add(ns) : sharing_namespaces_.remove(ns)))
    note_change(tag::ns(ns), service.tenant());
}

void Catalog::count_prefixes(const Address& address, const Tenant* owner, bool is_added) {
  const unsigned step = dns::bits_per_label(address);
  auto bits =
      owner != nullptr ? longest_prefix_of_tenant(address) : static_cast<unsigned>(address.bytes().size() * 8) - step;
  for (;; bits -= step) {
    const PrefixKey prefix(address, bits, owner);
    if (!(is_added ? prefixes_.add(prefix) : prefixes_.remove(prefix))) return;
    note_change(tag::prefix(prefix));
    if (bits == 0) return;
  }
}

void Catalog::add_address(const Address& address, uint32_t service_hash) {
  note_change(tag::address(address));
  count_prefixes(address, nullptr, true);
  reverse_.insert(hash_of(address.bytes()), service_hash);
}

void Catalog::remove_address(const Address& address, uint32_t service_hash) {
  note_change(tag::address(address));
  reverse_.erase(hash_of(address.bytes()), service_hash);
  count_prefixes(address, nullptr, false);
}

}  // namespace rollcall::zones
