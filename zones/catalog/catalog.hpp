#pragma once

#include "base/metrics/counter.hpp"
#include "dns/pipeline/exchange.hpp"
#include "zones/catalog/counted_set.hpp"
#include "zones/catalog/transfer_snapshot.hpp"
#include "zones/isolation/viewer.hpp"

namespace rollcall::zones {

/// One address of a pod, for `pods verified`.
struct PodRecord {
  Address address;
  std::string ns;
  /// With `pod_details`, the pod's labels, and its name under the empty key.
  std::shared_ptr<const watch::Labels> details = {};
  bool has_known_search_path = false;

  friend bool operator==(const PodRecord&, const PodRecord&) = default;
};

/// Tags name what a reply depends on. Readers attach them to replies for node caches, and the writer invalidates them.
namespace tag {
/// Any change to the Service or its endpoints.
inline dns::Tag service(std::string_view key) {
  return dns::make_tag('s', key);
}
/// Whether the Service exists, and everything about it apart from its endpoints.
inline dns::Tag definition(std::string_view key) {
  return dns::make_tag('d', key);
}
inline dns::Tag member(std::string_view key, std::string_view label) {
  return service(key) * 31 + dns::make_tag('m', label);
}
inline dns::Tag ns(std::string_view name) {
  return dns::make_tag('n', name);
}
inline dns::Tag address(const Address& address) {
  return dns::make_tag('a', address.bytes());
}
inline dns::Tag prefix(std::string_view key) {
  return dns::make_tag('p', key);
}
/// Those changes of `tag` that make something visible to this tenant. With isolation, a reply about a name that the
/// client cannot see has only such tags. Its node cache would otherwise fetch the reply again whenever the hidden name
/// changed, and the client could notice that.
inline dns::Tag shown_to(const Tenant& tenant, dns::Tag tag) {
  return tag * 31 + dns::make_tag('t', tenant.bytes());
}
/// Any change at all, which is what the SOA serial depends on.
inline dns::Tag anything() {
  return dns::make_tag('*');
}
inline dns::Tag watch_health() {
  return dns::make_tag('w');
}
}  // namespace tag

/// The published records. One thread writes, and any number of workers read without locking or allocating.
class Catalog {
 public:
  /// A worker's read access. What it finds stays valid for as long as the View lives.
  class View {
   public:
    View(const Catalog& catalog, size_t worker) : catalog_(catalog), pin_(catalog.reclaimer_, worker) {}
    /// This View also records the tags that the reply depends on, for a subscribed node cache.
    View(const Catalog& catalog, const dns::Exchange& exchange)
        : catalog_(catalog),
          pin_(catalog.reclaimer_, exchange.worker.index),
          validity_(exchange.request.arrival.validity) {}
    /// This View also hides whatever `viewer` may not see.
    View(const Catalog& catalog, const dns::Exchange& exchange, Viewer& viewer) : View(catalog, exchange) {
      if (viewer.is_isolating()) viewer_ = &viewer;
      if (viewer.is_observing()) observer_ = &viewer;
    }

    bool shows(const ServiceRecords& service) const {
      if (observer_ != nullptr) observer_->observe(service);
      return viewer_ == nullptr || viewer_->sees(service);
    }
    /// Call this for an answer that gives the address in a pod's name.
    void note_pod_name_in(std::string_view ns) const {
      if (observer_ != nullptr) observer_->observe_namespace(ns);
    }

    uint32_t serial() const { return catalog_.serial_; }
    /// The serial for an SOA query, which a secondary server uses to decide on a transfer.
    uint32_t announced_serial() const {
      note(tag::anything);
      return catalog_.snapshot_ ? catalog_.snapshot_->serial() : serial();
    }
    /// `key` is the two labels `service` and `namespace` in wire format.
    const ServiceRecords* find_service(std::string_view key) const {
      const ServiceRecords* service = find_definition(key);
      if (service != nullptr) note_endpoints(key);
      return service;
    }
    /// Like find_service(), but the caller records which endpoints it reads, so that the reply stays cached when other
    /// endpoints change.
    const ServiceRecords* find_definition(std::string_view key) const {
      const ServiceRecords* service = catalog_.services_.find(hash_of(key), [&](const ServiceRecords* found) {
        found->prefetch();
        return found->key() == key;
      });
      if (service != nullptr && shows(*service)) {
        note(tag::definition, key);
        return service;
      }
      const std::string_view ns = dns::NameView(key).parent().first_label();
      if (viewer_ != nullptr) viewer_->note_absence_in(ns);
      note_in(ns, tag::definition, key);
      return nullptr;
    }
    void note_endpoints(std::string_view key) const { note(tag::service, key); }
    void note_member(std::string_view key, std::string_view label) const { note(tag::member, key, label); }
    /// Starts loading what find_service() reads, for the keys with these hashes.
    void prefetch_services(std::span<const uint32_t> hashes) const {
      for (const uint32_t hash : hashes) catalog_.services_.prefetch(hash);
      for (const uint32_t hash : hashes)
        catalog_.services_.for_each(hash, [](const ServiceRecords* service) { service->prefetch(); });
    }
    bool has_namespace(std::string_view name) const;
    /// Whether the client sees the namespace itself, or at least one shared Service in it.
    bool has_names_in(std::string_view ns) const {
      if (viewer_ == nullptr) return has_namespace(ns);
      note(tag::shown_to, Tenant(), tag::ns(ns));
      return catalog_.sharing_namespaces_.contains(ns) || has_namespace(ns);
    }
    /// Whether any address lies in `subnet`, which ends at a label of its reverse name.
    bool is_populated(const Subnet& subnet) const;

    /// Visits every Service that has `address`, and may visit others, or one twice.
    template <typename Visit>
    void for_services_at(const Address& address, const Visit& visit) const {
      if (viewer_ != nullptr) viewer_->identity();
      if (validity_ != nullptr) note_if_shown(tag::address(address));
      catalog_.reverse_.for_each(hash_of(address.bytes()), [&](uint32_t service_hash) {
        catalog_.services_.for_each(service_hash, [&](const ServiceRecords* service) {
          service->prefetch();
          if (!shows(*service)) return;
          note(tag::service, service->key());
          visit(*service);
        });
      });
    }
    /// Visits the Services that have this server as an endpoint, but whose namespace is not served. They supply the
    /// zone's NS records.
    template <typename Visit>
    void for_hidden_services(const Visit& visit) const {
      note(tag::anything);
      catalog_.hidden_.for_each(hash_of(""), [&](const ServiceRecords* service) {
        if (shows(*service)) visit(*service);
      });
    }

    /// Null unless exactly one pod has the address.
    const PodRecord* find_only_pod(const Address& address) const {
      note(dns::client_tag, address);
      const PodRecord* found = nullptr;
      size_t count = 0;
      catalog_.pods_.for_each(hash_of(address.bytes()), [&](const PodRecord* pod) {
        if (pod->address == address && ++count == 1) found = pod;
      });
      return count == 1 ? found : nullptr;
    }

    const PodRecord* find_pod(const Address& address, std::string_view ns) const {
      note(dns::client_tag, address);
      return catalog_.pods_.find(hash_of(address.bytes()),
                                 [&](const PodRecord* pod) { return pod->address == address && pod->ns == ns; });
    }

   private:
    template <typename MakeTag, typename... Key>
    void note(const MakeTag& make_tag, const Key&... key) const {
      if (validity_ != nullptr) validity_->depend_on(make_tag(key...));
    }
    /// Like note(), for something in a namespace that may be hidden from the client.
    template <typename MakeTag>
    void note_in(std::string_view ns, const MakeTag& make_tag, std::string_view key) const {
      if (validity_ == nullptr) return;
      viewer_ == nullptr || viewer_->sees_namespace(ns) ? note(make_tag, key) : note_if_shown(make_tag(key));
    }
    /// Notes those changes of `changed` that make something visible to the client. `validity_` must be set.
    void note_if_shown(dns::Tag changed) const;

    const Catalog& catalog_;
    Reclaimer::Pin pin_;
    /// At most one of these is set. An observer takes no part in the answer, so that it cannot change it.
    Viewer* viewer_ = nullptr;
    Viewer* observer_ = nullptr;
    dns::Validity* validity_ = nullptr;
  };

  explicit Catalog(bool is_transferable = false)
      : snapshot_(is_transferable ? std::make_unique<TransferSnapshot>() : nullptr) {}

  /// Null unless the catalog is transferable.
  const TransferSnapshot* transfer_snapshot() const { return snapshot_.get(); }
  /// The names that `k8s_external` serves, or null. The writer sets this before there are readers.
  std::unique_ptr<Catalog> external;

  /// Null without `isolate`. The writer sets it before there are readers. The external catalog has none of its own.
  std::unique_ptr<TenantDirectory> tenants;

  bool hides_names() const { return tenants && tenants->rules().hides_names(); }
  /// Creates `tenants`. Call this after setting `external`.
  void isolate(const watch::Isolation& rules, const Log& log);

  /// False until the first commit.
  bool is_ready() const { return ready_; }
  /// True while the records come from saved state.
  bool is_provisional() const { return provisional_; }
  void set_provisional(bool provisional) {
    if (provisional_.exchange(provisional) != provisional) invalidation_ = dns::Invalidation::total();
  }
  /// False while the records come from saved state that does not include every pod.
  bool knows_pods() const { return knows_pods_; }
  void set_knows_pods(bool known) { knows_pods_ = known; }
  /// False while a watch is broken.
  bool is_current() const { return !stale_since(); }
  /// While a watch is broken, when the records were last known to be current.
  std::optional<WallTime> stale_since() const {
    const WallTime time = current_as_of_;
    return time != WallTime::max() ? std::optional(time) : std::nullopt;
  }
  /// How many times is_current() has turned false.
  uint64_t outages() const { return outages_; }
  /// WallTime::max() means that they are current now.
  void set_current_as_of(WallTime time) {
    const bool was_current = is_current();
    current_as_of_ = time;
    if (was_current && !is_current()) ++outages_;
    if (was_current != is_current()) invalidation_.add(tag::watch_health());
  }
  /// The number of names of Services and their endpoints.
  uint64_t name_count() const { return name_count_.get(); }

  // Only the writer may call the rest. It keeps what it has published in `slot`, and a null `next` unpublishes that.
  void replace(std::shared_ptr<const ServiceRecords>& slot, std::shared_ptr<const ServiceRecords> next);
  /// A faster form, for records that differ only in the endpoints that have one of `labels`.
  void replace(std::shared_ptr<const ServiceRecords>& slot, std::shared_ptr<const ServiceRecords> next,
               const LabelSet& labels);
  void replace_hidden(std::shared_ptr<const ServiceRecords>& slot, std::shared_ptr<const ServiceRecords> next);
  void replace(std::shared_ptr<const PodRecord>& slot, std::shared_ptr<const PodRecord> next);
  /// A namespace exists while it has been added more often than removed, or has a Service.
  void add_namespace(std::string_view name) {
    if (namespaces_.add(name)) note_change(tag::ns(name));
  }
  void remove_namespace(std::string_view name) {
    if (namespaces_.remove(name)) note_change(tag::ns(name));
  }
  /// Assigns a namespace to its tenant. `labels` is null if there is no such Namespace.
  void place_in_tenant(const std::string& ns, const watch::Labels* labels) {
    if (!tenants) return;
    if (const auto tenant = tenants->publish_namespace(ns, labels)) note_change(tag::ns(ns), *tenant);
  }

  /// Ends a round of changes.
  void commit(WallTime now);
  /// What has changed since the last call, here and in `external`.
  dns::Invalidation take_invalidation();
  /// See TransferSnapshot.
  void renew_serial();
  bool owes_serial() const;

 private:
  template <typename Records>
  void replace_in(HashIndex<const Records*>& index, std::shared_ptr<const Records>& slot,
                  std::shared_ptr<const Records> next);
  void swap_records(std::shared_ptr<const ServiceRecords>& slot, std::shared_ptr<const ServiceRecords> next,
                    const std::vector<Address>& gained, const std::vector<Address>& lost);
  void note_change(dns::Tag tag) {
    changed_ = true;
    invalidation_.add(tag);
  }
  /// For a change that may make something visible to `tenant`.
  void note_change(dns::Tag changed, const Tenant& tenant) {
    note_change(changed);
    if (is_isolated_) note_change(tag::shown_to(tenant, changed));
  }
  /// Invalidates the Service's definition if that has changed, or else each member that has.
  void note_changes(const ServiceRecords* before, const ServiceRecords* after);
  void count_namespace(const ServiceRecords& service, bool is_added);
  /// `owner` is null for the count that covers all tenants.
  void count_prefixes(const Address& address, const Tenant* owner, bool is_added);
  void add_address(const Address& address, uint32_t service_hash);
  void remove_address(const Address& address, uint32_t service_hash);

  std::unique_ptr<TransferSnapshot> snapshot_;
  Reclaimer reclaimer_;
  HashIndex<const ServiceRecords*> services_{reclaimer_};
  /// From an address to the hashes of Services that may have it. The records themselves decide, so a PTR appears and
  /// disappears in the same instant as its name.
  HashIndex<uint32_t> reverse_{reclaimer_};
  /// See View::for_hidden_services(). There are very few, so they all have the same hash.
  HashIndex<const ServiceRecords*> hidden_{reclaimer_};
  HashIndex<const PodRecord*> pods_{reclaimer_};
  CountedSet namespaces_{reclaimer_};
  /// The partial reverse names that have addresses below them. Each is counted once for each child.
  CountedSet prefixes_{reclaimer_};
  /// With `isolate`, the namespaces that have shared Services.
  CountedSet sharing_namespaces_{reclaimer_};
  bool is_isolated_ = false;

  std::atomic<bool> ready_{false};
  std::atomic<WallTime> current_as_of_{WallTime::max()};
  std::atomic<uint64_t> outages_{0};
  std::atomic<bool> provisional_{false};
  std::atomic<bool> knows_pods_{true};
  std::atomic<uint32_t> serial_{0};
  alignas(64) Counter name_count_;
  bool changed_ = true;
  dns::Invalidation invalidation_ = dns::Invalidation::total();
};

}  // namespace rollcall::zones
