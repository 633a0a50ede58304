#pragma once

#include <atomic>
#include <bit>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/log/log.hpp"
#include "dns/pipeline/validity.hpp"
#include "watch/objects/isolation.hpp"
#include "watch/objects/objects.hpp"
#include "zones/catalog/hash_index.hpp"
#include "zones/isolation/observed_lookups.hpp"
#include "zones/isolation/tenant.hpp"
#include "zones/isolation/unidentified_clients.hpp"

namespace rollcall::zones {

/// Maps each namespace to its tenant, and each pod address to its namespace. One thread writes, and any number of
/// workers read without locking or allocating. A pod's address is its own until the pod is deleted or has finished.
class TenantDirectory {
 public:
  struct Identity {
    /// Empty for a client that sees only shared names.
    std::optional<Tenant> tenant = {};
    bool is_unrestricted = false;
    /// False if a later watch event may let the client see more: no pod has its address yet, or several have, or the
    /// pod's Namespace has not been seen.
    bool is_final = false;
    /// See Isolation::restricts_dns_pods.
    bool is_dns_pod = false;
    /// The client's namespace. It is copied, so that the identity stays valid without a Reclaimer::Pin.
    std::array<char, 63> ns_bytes{};
    uint8_t ns_size = 0;

    std::string_view ns() const { return {ns_bytes.data(), ns_size}; }
  };

  TenantDirectory(watch::Isolation rules, Log log);
  TenantDirectory(const TenantDirectory&) = delete;
  TenantDirectory& operator=(const TenantDirectory&) = delete;
  ~TenantDirectory();

  const watch::Isolation& rules() const { return rules_; }
  Identity identify(const Address& client, size_t worker) const;
  bool has_namespace(const Tenant& tenant, std::string_view ns, size_t worker) const;
  UnidentifiedClients& unidentified_clients() const { return unidentified_clients_; }
  /// Null unless the rules only observe.
  ObservedLookups* observed_lookups() const { return observed_lookups_.get(); }
  /// Only the first call logs, and allocates.
  void warn_of_dns_pod(const Address& address) const;

  // Only the writer may call the rest.

  /// Takes effect at once. `labels` is null if there is no such Namespace. If the identity of the namespace's pods has
  /// changed, returns their tenant.
  std::optional<Tenant> publish_namespace(const std::string& name, const watch::Labels* labels);
  /// apply_pod() and remove_all_pods() take effect at the next publish_pods(). `pod` is null if it has been deleted.
  void apply_pod(const watch::Key& key, const watch::Pod* pod);
  void remove_all_pods();
  void publish_pods(dns::Invalidation& invalidation);

  /// Keeping a pod's name would double its cost in memory, so only this digest of it is kept.
  static uint64_t digest_of(const watch::Key& pod) { return std::hash<std::string>()(pod.to_string()); }
  /// Visits each pod with its addresses, `is_on_host_network`, and port 53 if it declares that.
  void for_each_pod(const std::function<void(const std::string& ns, uint64_t digest, watch::Pod pod)>& visit) const;
  /// The namespace of the pod that has the address. Empty unless exactly one pod has it.
  std::string namespace_at(const Address& address) const;

 private:
  struct NamespaceEntry {
    const std::string name;
    const bool is_unrestricted;
    /// The bits of a Tenant, which is not aligned as an atomic must be.
    std::atomic<uint64_t> tenant_bits;
    /// The Namespace object has been seen, and not only pods in it.
    std::atomic<bool> is_listed{false};
    /// The number of PodAddress objects that point here. Only the writer uses it.
    size_t references = 0;

    Tenant tenant() const { return std::bit_cast<Tenant>(tenant_bits.load()); }
  };
  /// One address of one pod.
  struct PodAddress {
    NamespaceEntry* entry;
    uint64_t pod;
    Address address;
    bool is_on_host_network;
    bool declares_dns_port;
  };

  static uint32_t hash_of_pod(uint64_t digest) { return std::max(static_cast<uint32_t>(digest), 2U); }
  /// Calls `visit` for each pod that has the address.
  template <typename Visit>
  void for_each_pod_at(const Address& address, const Visit& visit) const {
    by_address_.for_each(hash_of(address.bytes()), [&](const PodAddress* pod_address) {
      if (pod_address->address == address) visit(*pod_address);
    });
  }
  NamespaceEntry* find_namespace(std::string_view name) const;
  NamespaceEntry& find_or_add_namespace(const std::string& name);
  void drop_if_unused(NamespaceEntry& entry);
  std::vector<const PodAddress*> addresses_of(std::string_view ns, uint64_t pod) const;

  const watch::Isolation rules_;
  Log log_;
  mutable std::atomic<bool> has_warned_of_dns_pod_{false};
  std::unique_ptr<ObservedLookups> observed_lookups_;
  mutable UnidentifiedClients unidentified_clients_;
  Reclaimer reclaimer_;
  /// This index owns the entries.
  HashIndex<NamespaceEntry*> namespaces_{reclaimer_};
  HashIndex<const PodAddress*> by_address_{reclaimer_};
  /// `by_pod_` and `withdrawn_` own the PodAddress objects. Only the writer reads them.
  HashIndex<const PodAddress*> by_pod_{reclaimer_};
  std::vector<const PodAddress*> withdrawn_;
  std::vector<const PodAddress*> unpublished_;
};

}  // namespace rollcall::zones
