#pragma once

#include "cli/common/terminal.hpp"
#include "diagnosis/snapshot/snapshot.hpp"
#include "watch/kube/access.hpp"

namespace rollcall::diagnosis {

/// Lists Services in all namespaces if RBAC allows, and the other kinds in `namespaces`, where "" means all.
Snapshot list_cluster(const watch::kube::Access& access, const std::set<std::string>& namespaces,
                      const commands::Progress& progress);

/// Lists the Deployments and ConfigMaps of kube-system, which include the cluster DNS server's, as far as RBAC allows.
Snapshot list_dns_settings(const watch::kube::Access& access);

/// Adds the ConfigMaps, NetworkPolicies and disruption budgets of `ns`, as far as RBAC allows.
void add_related_objects(Snapshot& snapshot, const watch::kube::Access& access, const std::string& ns,
                         const commands::Progress& progress);

}  // namespace rollcall::diagnosis
