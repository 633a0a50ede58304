#pragma once

#include "diagnosis/snapshot/snapshot.hpp"
#include "diagnosis/snapshot/spelling.hpp"
#include "watch/objects/label_index.hpp"
#include "watch/objects/objects.hpp"

namespace rollcall::diagnosis {

/// Indexes of a snapshot, so that a rule about one object need not scan all the others.
class SnapshotIndex {
 public:
  /// Indexes all Services, and the other objects in `ns`, or in all if that is empty. The snapshot must outlive it.
  explicit SnapshotIndex(const Snapshot& snapshot, const std::string& ns = "");

  const Snapshot& snapshot() const { return snapshot_; }
  /// The top-level workloads and Pods: those that no controller created.
  const std::vector<Ref>& workloads() const { return workloads_; }
  /// The labels of a workload's pods. Throws FieldError if they are malformed.
  watch::Labels labels_of(const Ref& workload) const;
  std::vector<Ref> selected_by(const std::string& ns, const watch::Service& service) const;
  std::vector<Ref> selected_by(const std::string& ns, const watch::Selector& selector) const;
  /// Whether may_select_at_run_time() holds for any workload's pods.
  bool may_select_any_at_run_time(const std::string& ns, const watch::Service& service) const;
  /// Whether the namespace has workloads, and no Pods that could have come from elsewhere.
  bool has_only_templates(const std::string& ns) const;
  /// How many pods it has, unless an autoscaler decides that.
  std::optional<int> size_of(const Ref& workload) const;

  bool has_services(const std::string& ns) const { return services_in_.contains(ns); }
  /// The namespaces that have a Service of this name.
  const Dictionary& namespaces_of(const std::string& service) const;
  /// The Service that this one is likely a misspelling of, or "".
  std::string nearest_service(const Key& service) const;
  /// The names of the sets whose `serviceName` this is.
  const Dictionary& governed_by(const Key& service) const;
  /// Whether there are Endpoints or slices for it.
  bool has_endpoints(const Key& service) const { return with_endpoints_.contains(service); }
  /// The NetworkPolicies that may select such pods, in order.
  std::vector<Ref> policies_for(const std::string& ns, const watch::Labels& labels) const;

 private:
  void add(const Ref& ref);
  void add_workload(const Ref& ref);
  void add_other(const Field& object);

  const Snapshot& snapshot_;
  std::vector<Ref> workloads_;
  std::map<Ref, watch::Labels> labels_;
  watch::LabelIndex<Ref> by_labels_;
  /// By namespace and label key: the lists of keys that templates with that key have.
  std::map<Key, std::set<std::vector<std::string>>> key_lists_;
  std::set<std::string> with_templates_;
  std::set<std::string> with_pods_;
  /// As Ref::to_string() gives them.
  std::set<std::string> autoscaled_;
  std::map<std::string, Dictionary> services_in_;
  std::map<std::string, Dictionary> namespaces_of_;
  std::map<Key, Dictionary> governed_;
  std::set<Key> with_endpoints_;
  watch::LabelIndex<Ref> policies_;
  /// By namespace: those that require no label, which the index cannot hold.
  std::map<std::string, std::vector<Ref>> broad_policies_;
  Dictionary none_;
};

/// Whether the StatefulSet controller sets this label on each pod, such as the pod's name.
bool is_member_label(std::string_view key);
/// `labels` are those of the template of a workload of this kind.
bool selects_pods_of(const watch::Service& service, watch::Labels labels, Kind kind);
/// Whether the selector picks some of these pods by a label that they get at run time, such as `role: leader`.
bool may_select_at_run_time(const watch::Service& service, const watch::Labels& labels);

}  // namespace rollcall::diagnosis
