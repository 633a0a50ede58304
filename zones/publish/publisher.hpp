#pragma once

#include "zones/catalog/catalog.hpp"
#include "zones/publish/joined_objects.hpp"
#include "zones/publish/pod_names.hpp"

namespace rollcall::zones {

/// The catalog's one writer. It joins objects by Service, and rebuilds only the Services that changes touch.
/// It owns what is published, so it must outlive the catalog's readers.
class Publisher {
 public:
  /// The options `external` and `transferable` cannot change later.
  explicit Publisher(RecordOptions options, const Log& log = Log::discarding());

  const Catalog& catalog() const { return catalog_; }
  const RecordOptions& options() const { return options_; }
  const JoinedObjects& objects() const { return objects_; }
  const PodNames& pod_names() const { return pod_names_; }

  void set_current_as_of(WallTime time) { catalog_.set_current_as_of(time); }
  /// Returns null if there is no such Service.
  const watch::Service* find_service(const watch::Key& key) const;

  void for_each_published(const std::function<void(const ServiceRecords&)>& visit) const;

  /// apply(), set_options() and trust_pods() take effect at the next publish().
  void apply(watch::Change change, WallTime now);
  void set_options(RecordOptions options);
  /// Suspends `pod_records` while the Pods that we have may be out of date.
  void trust_pods(bool trusted);
  /// Makes the next publish() raise the SOA serials above any that another configuration may have used.
  void renew_serials() { catalog_.renew_serial(); }

  void publish(WallTime now);
  /// What subscribed node caches must forget, given everything published since the last call.
  dns::Invalidation take_invalidation() { return catalog_.take_invalidation(); }

  /// Publishes the records of saved `objects`, and then forgets the objects. The next publish() replaces those records
  /// with the records of whatever has been applied since.
  void publish_provisionally(std::vector<watch::Change> objects, WallTime now, bool has_all_pods = true);

 private:
  using ServiceEntry = JoinedObjects::ServiceEntry;
  using KeyedService = JoinedObjects::KeyedService;
  using PodEntry = JoinedObjects::PodEntry;

  void apply_namespace(const std::string& name, watch::Namespace* ns);
  void apply_slice(const watch::Key& key, watch::EndpointSlice* slice);
  void apply_pod(const watch::Key& key, const watch::Pod* pod);
  void apply_member(const watch::Change& change, WallTime now);
  KeyedService& find_or_add_service(const watch::Key& key);
  /// Use mark_for_patch() only for a change that the Service's PartialUpdater has been told of.
  void mark_for_patch(KeyedService& service);
  void mark_for_rebuild(KeyedService& service);
  void mark_namespace_for_rebuild(const std::string& name);
  void schedule_recheck(const watch::Key& service, WallTime now);
  bool is_served(const std::string& ns) const;
  const watch::Labels* labels_of(const std::string& ns) const;
  Tenant tenant_of(const std::string& ns, const watch::Labels* labels) const;
  /// Returns null if there is no draft.
  std::shared_ptr<const ServiceRecords> pack(std::optional<ServiceDraft> draft, const watch::Key& key,
                                             const ServiceInputs& inputs) const;

  void publish_changes(WallTime now);
  void publish_namespace(const std::string& name);
  void publish_service(KeyedService& service, const RecordOptions& options, WallTime now);

  void publish_hidden_service(const watch::Key& key, const ServiceInputs& inputs, const RecordOptions& options);
  /// `patch` is the partial update, if any, that has just turned `before` into the Service's published records.
  void publish_external_service(const KeyedService& service, const ServiceRecords* before, const RecordOptions& options,
                                const std::optional<PartialUpdater::Patch>& patch);
  void publish_pod(const watch::Key& key);

  RecordOptions options_;
  Catalog catalog_;
  JoinedObjects objects_;
  PodNames pod_names_{objects_, catalog_};

  std::set<std::string> published_namespaces_;
  std::map<watch::Key, std::shared_ptr<const ServiceRecords>> hidden_services_;
  std::map<watch::Key, std::shared_ptr<const ServiceRecords>> hidden_external_services_;
  std::map<watch::Key, std::shared_ptr<const ServiceRecords>> external_services_;
  /// When to revisit each Service, so that it can forget its deleted members.
  std::deque<std::pair<WallTime, watch::Key>> rechecks_;

  std::set<std::string> changed_namespaces_;
  std::vector<KeyedService*> changed_services_;
  std::set<watch::Key> changed_pods_;
};

}  // namespace rollcall::zones
