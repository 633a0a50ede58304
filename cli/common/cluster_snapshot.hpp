#pragma once

#include "diagnosis/snapshot/snapshot.hpp"
#include "watch/kube/access.hpp"

namespace rollcall::diagnosis {

/// Lists Services in all namespaces if RBAC allows, and the other kinds in `namespaces`, where "" means all.
Snapshot list_cluster(const watch::kube::Access& access, const std::set<std::string>& namespaces);

/// The Deployments and ConfigMaps of kube-system, among which are those of the cluster's DNS, as far as RBAC allows.
Snapshot list_dns_settings(const watch::kube::Access& access);

/// Adds the ConfigMaps, NetworkPolicies and disruption budgets of `ns`, as far as RBAC allows.
void add_related_objects(Snapshot& snapshot, const watch::kube::Access& access, const std::string& ns);

}  // namespace rollcall::diagnosis
