#pragma once

#include <functional>

#include "diagnosis/snapshot/snapshot_index.hpp"

// Rules that find the mistakes that keep names from resolving. `check` runs them on every object, and `explain` on the
// objects that one name depends on.
namespace rollcall::diagnosis {

struct Finding {
  enum class Severity { error, warning };

  Severity severity;
  /// An identifier that stays the same from release to release.
  std::string_view code;
  std::string cause;
  std::string fix;
  /// The object that the finding is about, and its file and line. Either may be empty.
  std::string object = {};
  Place place = {};

  bool is_error() const { return severity == Severity::error; }
  /// Returns `file:line: error: Object: cause`.
  std::string headline() const;
  watch::Json to_json() const;
};
using Findings = std::vector<Finding>;
/// Returns why `rollcall peers` would reject these arguments, or "". It is passed in because the command belongs to a
/// higher layer.
using PeersRefusal = std::function<std::string(const std::vector<std::string>& arguments)>;

/// Attaches an object to `finding`, with the location of its field at `path`.
Finding about(const Snapshot& snapshot, const Ref& ref, std::string_view path, Finding finding);

/// Runs a rule, and abandons it if it meets a malformed field. check_validity() reports such fields for the kinds that
/// it knows.
template <typename Rule>
void unless_malformed(const Rule& rule) {
  try {
    rule();
  } catch (const watch::FieldError&) {
    return;
  }
}

Findings check_service(const SnapshotIndex& index, const Ref& service);
Findings check_workload(const SnapshotIndex& index, const Ref& workload);
/// Checks the governing Service, which the field `name` (`serviceName` or `subdomain`) names.
Findings check_governing_service(const SnapshotIndex& index, const Ref& workload, const Field& name);
/// Finds PersistentVolumeClaims and pod names that two workloads or two pods would share.
Findings check_collisions(const SnapshotIndex& index);
Findings check_budgets(const SnapshotIndex& index);
/// Checks each invocation of `rollcall peers`.
Findings check_peers_calls(const SnapshotIndex& index, const PeersRefusal& refusal);
/// Checks the annotations that assist reads.
Findings check_annotations(const Snapshot& snapshot, const Ref& set);
/// Explains why an existing pod has no DNS name under `service`. Returns nothing if it has one.
std::optional<Finding> check_pod(const Snapshot& snapshot, const Ref& pod, const Key& service);
/// The same, for a caller that has already decoded the pod.
std::optional<Finding> check_pod(const Snapshot& snapshot, const Ref& ref, const watch::Pod& pod,
                                 const Key& service_key);
/// Explains why a StatefulSet has no pod with this ordinal.
Finding explain_absent_ordinal(const Snapshot& snapshot, const Ref& set, int ordinal);
/// Explains why an Indexed Job has no pod with this index.
Finding explain_absent_index(const Snapshot& snapshot, const Ref& job, int index);
/// Explains why a pod is unhealthy even though its name resolves. Returns nothing if it is healthy.
std::optional<Finding> check_health(const Snapshot& snapshot, const Ref& ref, const watch::Pod& pod);
/// Finds what the API server would reject in the manifests, in addition to what the embedded cluster rejects.
Findings check_validity(const Snapshot& snapshot);
/// Finds cluster names in workloads and ConfigMaps that will not resolve.
Findings check_mentioned_names(const SnapshotIndex& index);
/// The properties of a client pod that `isolate` depends on.
struct Client {
  std::string ns;
  bool is_on_host_network = false;
  bool declares_dns_port = false;
};
/// Explains why `isolate` hides a Service from such a pod, or returns nothing if it does not. The finding is only a
/// warning if the snapshot lacks the objects to be sure, or if `isolate` only observes.
std::optional<Finding> why_hidden(const Snapshot& snapshot, const Client& client, const Key& service);
/// Finds mentioned names and ExternalName targets that `isolate` hides, and ineffective attempts to share a Service.
Findings check_isolation(const Snapshot& snapshot);
/// Finds resolver settings and NetworkPolicies that keep a workload's pods from looking up their peers.
Findings check_resolver(const SnapshotIndex& index, const Ref& workload);
/// Runs all of the rules above, and drops the findings that `rollcall.dev/ignore` suppresses.
Findings check_everything(const Snapshot& snapshot, const PeersRefusal& refusal = {});
/// The codes that check_everything() can report.
std::vector<std::string> check_codes();

/// Returns a workload's pod template, or a Pod itself.
Field template_of(const Snapshot& snapshot, const Ref& ref);
/// Returns whether a pod with this spec uses the cluster DNS, according to its `dnsPolicy`.
bool uses_cluster_dns(const Field& pod_spec);

/// Returns whether the Service seems meant to reach one pod that is chosen at run time, such as a database's primary.
/// Such a Service has no selector, or selects by a role label. Widening its selector would send writes to replicas.
bool is_leader_service(const watch::Service& service, const watch::Labels& labels);
constexpr std::string_view fix_beside_leader_service =
    "leave this Service as it is. If the pods need names, add a headless Service that selects them all, and make that "
    "their serviceName";

/// Suggests a fix for a Service that does not exist.
std::string fix_for_missing_service(const SnapshotIndex& index, const Key& service);

}  // namespace rollcall::diagnosis
