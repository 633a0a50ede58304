#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace rollcall::watch {

enum class Kind {
  namespace_object,
  service,
  endpoint_slice,
  pod,
  stateful_set,
  controller_revision,
  claim,
  replica_set,
  deployment,
  event,
  lease,
  config_map,
  network_policy,
  kruise_set,
  service_import,
  disruption_budget,
  job
};

struct KindInfo {
  Kind kind;
  std::string_view name;
  std::string_view api_version;
  std::string_view plural;

  /// "" for the core group.
  std::string_view group() const;
};

inline constexpr std::array all_kinds{
    KindInfo{Kind::namespace_object, "Namespace", "v1", "namespaces"},
    KindInfo{Kind::service, "Service", "v1", "services"},
    KindInfo{Kind::endpoint_slice, "EndpointSlice", "discovery.k8s.io/v1", "endpointslices"},
    KindInfo{Kind::pod, "Pod", "v1", "pods"},
    KindInfo{Kind::stateful_set, "StatefulSet", "apps/v1", "statefulsets"},
    KindInfo{Kind::controller_revision, "ControllerRevision", "apps/v1", "controllerrevisions"},
    KindInfo{Kind::claim, "PersistentVolumeClaim", "v1", "persistentvolumeclaims"},
    KindInfo{Kind::replica_set, "ReplicaSet", "apps/v1", "replicasets"},
    KindInfo{Kind::deployment, "Deployment", "apps/v1", "deployments"},
    KindInfo{Kind::event, "Event", "v1", "events"},
    KindInfo{Kind::lease, "Lease", "coordination.k8s.io/v1", "leases"},
    KindInfo{Kind::config_map, "ConfigMap", "v1", "configmaps"},
    KindInfo{Kind::network_policy, "NetworkPolicy", "networking.k8s.io/v1", "networkpolicies"},
    KindInfo{Kind::kruise_set, "StatefulSet", "apps.kruise.io/v1beta1", "statefulsets"},
    KindInfo{Kind::service_import, "ServiceImport", "multicluster.x-k8s.io/v1alpha1", "serviceimports"},
    KindInfo{Kind::disruption_budget, "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"},
    KindInfo{Kind::job, "Job", "batch/v1", "jobs"},
};

constexpr const KindInfo& info(Kind kind) {
  return all_kinds.at(static_cast<size_t>(kind));
}
std::string_view group_of(std::string_view api_version);
constexpr bool is_workload(Kind kind) {
  return kind == Kind::stateful_set || kind == Kind::replica_set || kind == Kind::deployment;
}
/// Whether the embedded cluster reads this kind from manifests.
constexpr bool is_embedded(Kind kind) {
  return kind < Kind::event || kind == Kind::disruption_budget || kind == Kind::job;
}
/// Whether objects.hpp has a slim view of this kind.
constexpr bool has_view(Kind kind) {
  return kind <= Kind::pod;
}

/// Names an object within its kind. A Namespace's own `ns` is empty.
struct Key {
  std::string ns;
  std::string name;

  /// `namespace/name`
  std::string to_string() const { return ns.empty() ? name : ns + "/" + name; }
  static Key parse(std::string_view text);

  friend auto operator<=>(const Key&, const Key&) = default;
};

/// Names an object.
struct Ref {
  Kind kind;
  Key key;

  /// `Service namespace/name`
  std::string to_string() const { return std::string(info(kind).name) + " " + key.to_string(); }

  friend auto operator<=>(const Ref&, const Ref&) = default;
};

}  // namespace rollcall::watch
