#include "zones/isolation/tenant_directory.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace rollcall::zones {

TenantDirectory::TenantDirectory(watch::Isolation rules, Log log)
    : rules_(std::move(rules)),
      log_(std::move(log)),
      observed_lookups_(rules_.only_observes ? std::make_unique<ObservedLookups>() : nullptr) {}

TenantDirectory::~TenantDirectory() {
  by_pod_.for_each(std::default_delete<const PodAddress>());
  std::ranges::for_each(withdrawn_, std::default_delete<const PodAddress>());
  namespaces_.for_each(std::default_delete<NamespaceEntry>());
}

TenantDirectory::Identity TenantDirectory::identify(const Address& client, size_t worker) const {
  if (rules_.is_unrestricted(client)) return {.is_unrestricted = true, .is_final = true};

  const Reclaimer::Pin pin(reclaimer_, worker);
  const NamespaceEntry* entry = nullptr;
  size_t pods = 0;
  bool is_host = false;
  bool declares_dns_port = false;
  for_each_pod_at(client, [&](const PodAddress& pod_address) {
    entry = pod_address.entry;
    ++pods;
    is_host |= pod_address.is_on_host_network;
    declares_dns_port = pod_address.declares_dns_port;
  });
  // A node's address identifies no tenant, because the node cache and masqueraded pod traffic use it too.
  if (is_host || pods != 1) return {.is_final = is_host};
  if (declares_dns_port && rules_.restricts_dns_pods_in(entry->name)) return {.is_final = true, .is_dns_pod = true};

  // The writer sets the tenant before `is_listed`, so reading them in the opposite order never yields a stale tenant.
  const bool is_listed = entry->is_listed;
  Identity identity{entry->tenant(), entry->is_unrestricted, is_listed};
  identity.ns_size = static_cast<uint8_t>(entry->name.copy(identity.ns_bytes.data(), identity.ns_bytes.size()));
  return identity;
}

void TenantDirectory::warn_of_dns_pod(const Address& address) const {
  if (has_warned_of_dns_pod_ || has_warned_of_dns_pod_.exchange(true)) return;
  log_.warning(
      "isolate {} only shared names to the kube-system pod at {}, because it declares port 53 and may be a DNS cache "
      "for every tenant. Use Rollcall's node cache in its place, or write `unrestricted kube-system` to show it every "
      "name",
      rules_.only_observes ? "would show" : "shows", address.to_string());
}

bool TenantDirectory::has_namespace(const Tenant& tenant, std::string_view ns, size_t worker) const {
  const Reclaimer::Pin pin(reclaimer_, worker);
  const NamespaceEntry* entry = find_namespace(ns);
  return entry != nullptr && entry->tenant() == tenant;
}

TenantDirectory::NamespaceEntry* TenantDirectory::find_namespace(std::string_view name) const {
  return namespaces_.find(hash_of(name), [&](const NamespaceEntry* entry) { return entry->name == name; });
}

TenantDirectory::NamespaceEntry& TenantDirectory::find_or_add_namespace(const std::string& name) {
  if (NamespaceEntry* known = find_namespace(name)) return *known;
  auto* entry = new NamespaceEntry{name, rules_.unrestricted_namespaces.contains(name),
                                   std::bit_cast<uint64_t>(Tenant(rules_.tenant_of(name, {})))};
  namespaces_.insert(hash_of(name), entry);
  return *entry;
}

void TenantDirectory::drop_if_unused(NamespaceEntry& entry) {
  if (entry.is_listed || entry.references > 0) return;
  namespaces_.erase(hash_of(entry.name), &entry);
  reclaimer_.retire(std::shared_ptr<const NamespaceEntry>(&entry));
}

std::optional<Tenant> TenantDirectory::publish_namespace(const std::string& name, const watch::Labels* labels) {
  NamespaceEntry& entry = find_or_add_namespace(name);
  const Tenant tenant(rules_.tenant_of(name, labels != nullptr ? *labels : watch::Labels()));
  const auto bits = std::bit_cast<uint64_t>(tenant);
  const bool has_moved = entry.tenant_bits.exchange(bits) != bits;
  const bool was_listed = entry.is_listed.exchange(labels != nullptr);
  drop_if_unused(entry);
  return has_moved || was_listed != (labels != nullptr) ? std::optional(tenant) : std::nullopt;
}

std::vector<const TenantDirectory::PodAddress*> TenantDirectory::addresses_of(std::string_view ns, uint64_t pod) const {
  std::vector<const PodAddress*> pod_addresses;
  by_pod_.for_each(hash_of_pod(pod), [&](const PodAddress* pod_address) {
    if (pod_address->pod == pod && pod_address->entry->name == ns) pod_addresses.push_back(pod_address);
  });
  return pod_addresses;
}

void TenantDirectory::apply_pod(const watch::Key& key, const watch::Pod* pod) {
  const uint64_t digest = digest_of(key);
  std::set<Address> wanted;
  if (pod != nullptr && pod->holds_addresses()) wanted.insert(pod->addresses.begin(), pod->addresses.end());

  for (const PodAddress* pod_address : addresses_of(key.ns, digest)) {
    if (pod != nullptr && pod_address->is_on_host_network == pod->is_on_host_network &&
        pod_address->declares_dns_port == pod->declares_dns_port() && wanted.erase(pod_address->address) > 0)
      continue;
    by_pod_.erase(hash_of_pod(digest), pod_address);
    withdrawn_.push_back(pod_address);
  }
  for (const Address& address : wanted) {
    NamespaceEntry& entry = find_or_add_namespace(key.ns);
    ++entry.references;
    unpublished_.push_back(new PodAddress{&entry, digest, address, pod->is_on_host_network, pod->declares_dns_port()});
    by_pod_.insert(hash_of_pod(digest), unpublished_.back());
  }
}

void TenantDirectory::remove_all_pods() {
  by_pod_.for_each([&](const PodAddress* pod_address) { withdrawn_.push_back(pod_address); });
  by_pod_.clear();
}

void TenantDirectory::publish_pods(dns::Invalidation& invalidation) {
  // Additions come first. An address that moves to another pod then briefly has two owners, and sees fewer names rather
  // than more.
  for (const PodAddress* pod_address : std::exchange(unpublished_, {})) {
    by_address_.insert(hash_of(pod_address->address.bytes()), pod_address);
    unidentified_clients_.forget(pod_address->address);
    invalidation.add(dns::client_tag(pod_address->address));
  }
  for (const PodAddress* pod_address : std::exchange(withdrawn_, {})) {
    by_address_.erase(hash_of(pod_address->address.bytes()), pod_address);
    invalidation.add(dns::client_tag(pod_address->address));
    unidentified_clients_.forget(pod_address->address);
    --pod_address->entry->references;
    drop_if_unused(*pod_address->entry);
    reclaimer_.retire(std::shared_ptr<const PodAddress>(pod_address));
  }
  reclaimer_.collect();
}

void TenantDirectory::for_each_pod(const std::function<void(const std::string&, uint64_t, watch::Pod)>& visit) const {
  by_pod_.for_each([&](const PodAddress* pod_address) {
    const std::vector<const PodAddress*> all = addresses_of(pod_address->entry->name, pod_address->pod);
    if (pod_address != all.front()) return;
    watch::Pod pod;
    pod.is_on_host_network = pod_address->is_on_host_network;
    if (pod_address->declares_dns_port) pod.declare_dns_port();
    for (const PodAddress* each : all) pod.addresses.push_back(each->address);
    visit(pod_address->entry->name, pod_address->pod, std::move(pod));
  });
}

std::string TenantDirectory::namespace_at(const Address& address) const {
  std::vector<const PodAddress*> pod_addresses;
  for_each_pod_at(address, [&](const PodAddress& pod_address) { pod_addresses.push_back(&pod_address); });
  return pod_addresses.size() == 1 && !pod_addresses[0]->is_on_host_network ? pod_addresses[0]->entry->name : "";
}

}  // namespace rollcall::zones
