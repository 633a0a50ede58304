#pragma once

#include <vector>

#include "cli/fleet/survey.hpp"
#include "cli/status/oddities.hpp"

// Problems that a server cannot see by itself. Each check asks the cluster only if some server gives it cause, and
// reports nothing that the user may not read.

namespace rollcall::fleet {

/// Marks the servers whose Deployment had ROLLCALL_ISOLATE in an earlier revision and has lost it. The pods that knew
/// are gone, so only the old ReplicaSets show this.
void find_ended_isolation(std::vector<InstanceStatus>& statuses, const Survey& survey);

/// Marks the node caches that get no query while their node's pods ask a cluster DNS server directly, as under an eBPF
/// data plane. A quiet node cache without such evidence may be idle, so that is only noted in its summary.
void find_bypassed_caches(std::vector<InstanceStatus>& statuses, Survey& survey);

/// Marks the servers that isolate tenants while another program, such as CoreDNS, is behind the kube-dns Service.
void find_servers_that_cannot_isolate(std::vector<InstanceStatus>& statuses, const Survey& survey);

}  // namespace rollcall::fleet
