#pragma once

#include "diagnosis/snapshot/snapshot.hpp"
#include "diagnosis/snapshot/spelling.hpp"
#include "diagnosis/snapshot/unsimulated_index.hpp"
#include "watch/objects/label_index.hpp"
#include "watch/objects/objects.hpp"

namespace rollcall::diagnosis {

/// Indexes of a snapshot, so that a rule about one object need not scan all the others.
class SnapshotIndex {
 public:
  /// Indexes all Services, and the other objects in `ns`, or in all if that is empty. The snapshot must outlive it.
  explicit SnapshotIndex(const Snapshot& snapshot, const std::string& ns = "");

  const Snapshot& snapshot() const { return snapshot_; }
  const UnsimulatedIndex& unsimulated() const { return unsimulated_; }
  /// Returns the workloads and Indexed Jobs, and the Pods that no controller created.
  const std::vector<Ref>& workloads() const { return workloads_; }
  /// The labels of a workload's pods. Throws FieldError if they are malformed.
  watch::Labels labels_of(const Ref& workload) const;
  std::vector<Ref> selected_by(const std::string& ns, const watch::Service& service) const;
  std::vector<Ref> selected_by(const std::string& ns, const watch::Selector& selector) const;
  /// Whether may_select_at_run_time() holds for any workload's pods.
  bool may_select_any_at_run_time(const std::string& ns, const watch::Service& service) const;
  /// Whether the namespace has workloads, and no Pods that could have come from elsewhere.
  bool has_only_templates(const std::string& ns) const;
  /// Returns the workload's number of replicas, or nothing if an autoscaler controls it.
  std::optional<int> size_of(const Ref& workload) const;

  bool has_services(const std::string& ns) const { return services_in_.contains(ns); }
  /// The namespaces that have a Service of this name.
  const Dictionary& namespaces_of(const std::string& service) const;
  /// Returns the existing Service that `service` is probably a misspelling of, or "".
  std::string nearest_service(const Key& service) const;
  /// Returns the names of the StatefulSets and Indexed Jobs whose pods are named under this Service.
  const Dictionary& governed_by(const Key& service) const;
  /// Returns whether the Service has an Endpoints object or EndpointSlices.
  bool has_endpoints(const Key& service) const { return with_endpoints_.contains(service); }
  /// Returns the NetworkPolicies that may select pods with these labels, sorted.
  std::vector<Ref> policies_for(const std::string& ns, const watch::Labels& labels) const;

 private:
  void add(const Ref& ref);
  void add_workload(const Ref& ref);
  void add_other(const Field& object);

  const Snapshot& snapshot_;
  UnsimulatedIndex unsimulated_;
  std::vector<Ref> workloads_;
  std::map<Ref, watch::Labels> labels_;
  watch::LabelIndex<Ref> by_labels_;
  /// For each namespace and label key, the sets of label keys of the pod templates that have that key.
  std::map<Key, std::set<std::vector<std::string>>> key_lists_;
  std::set<std::string> with_templates_;
  std::set<std::string> with_pods_;
  /// The workloads that an autoscaler controls, in the format of Ref::to_string().
  std::set<std::string> autoscaled_;
  std::map<std::string, Dictionary> services_in_;
  std::map<std::string, Dictionary> namespaces_of_;
  std::map<Key, Dictionary> governed_;
  std::set<Key> with_endpoints_;
  watch::LabelIndex<Ref> policies_;
  /// For each namespace, the NetworkPolicies that require no label, which `policies_` cannot index.
  std::map<std::string, std::vector<Ref>> broad_policies_;
  Dictionary none_;
};

/// Whether a controller sets this label to a different value on each pod, such as the pod's name.
bool is_member_label(std::string_view key);
/// Returns whether the Service selects the pods of a workload of this kind whose template has `labels`.
bool selects_pods_of(const watch::Service& service, watch::Labels labels, Kind kind);
/// Whether the selector picks some of these pods by a label that they get at run time, such as `role: leader`.
bool may_select_at_run_time(const watch::Service& service, const watch::Labels& labels);

}  // namespace rollcall::diagnosis
