#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "zones/catalog/catalog.hpp"
#include "zones/publish/partial_updater.hpp"

namespace rollcall::zones {

/// What a Publisher keeps of the watched objects, joined by Service, with the records that it has published for each.
struct JoinedObjects {
  struct ServiceEntry {
    ServiceInputs inputs;
    std::shared_ptr<const ServiceRecords> published;
    /// Null if the next change has to rebuild all of the Service's records.
    std::unique_ptr<PartialUpdater> updater;
    bool is_changed = false;
  };
  using KeyedService = std::pair<const watch::Key, ServiceEntry>;

  struct PodEntry {
    /// At most one address of each family, the primary address first.
    std::array<std::optional<Address>, 2> addresses;
    bool has_known_search_path = false;
    bool is_on_host_network = false;
    bool declares_dns_port = false;
    std::shared_ptr<const watch::Labels> details;
    std::array<std::shared_ptr<const PodRecord>, 2> published;
  };

  static uint32_t index_hash(const watch::Key& key) { return hash_of(key.to_string()); }

  /// The Service that has the slice or the member pod with this key, or null.
  KeyedService* owner_of_slice(const watch::Key& key) const {
    return slice_owners.find(index_hash(key), [&](const KeyedService* service) {
      return service->first.ns == key.ns && service->second.inputs.slices.contains(key.name);
    });
  }
  KeyedService* owner_of_member(const watch::Key& key) const {
    return member_owners.find(index_hash(key), [&](const KeyedService* service) {
      return service->first.ns == key.ns && service->second.inputs.members->contains(key.name);
    });
  }

  /// HashIndex needs a Reclaimer, although no worker reads these indexes.
  Reclaimer reclaimer;
  std::map<std::string, watch::Labels> namespaces;
  std::map<watch::Key, ServiceEntry> services;
  /// These find a Service by the key of a slice or a member pod. They store only hashes, which saves memory.
  HashIndex<KeyedService*> slice_owners{reclaimer};
  HashIndex<KeyedService*> member_owners{reclaimer};
  /// Filled only with `pods verified`.
  std::map<watch::Key, PodEntry> pods;
  /// False while the Pods may be out of date, which suspends `pod_records`.
  bool are_pods_trusted = true;
};

}  // namespace rollcall::zones
