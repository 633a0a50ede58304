#pragma once

#include <functional>

#include "diagnosis/snapshot/snapshot_index.hpp"

// The faults that keep names from resolving. `check` runs the rules on every object, and `explain` on those that one
// name depends on.
namespace rollcall::diagnosis {

struct Finding {
  enum class Severity { error, warning };

  Severity severity;
  /// Stays the same from release to release.
  std::string_view code;
  std::string cause;
  std::string fix;
  /// The object that it concerns, if any, and that object's file and line, if any.
  std::string object = {};
  Place place = {};

  bool is_error() const { return severity == Severity::error; }
  /// `file:line: error: Object: cause`
  std::string headline() const;
  watch::Json to_json() const;
};
using Findings = std::vector<Finding>;
/// Why `rollcall peers` would refuse these arguments, or "". The command lies in a higher layer, so it is handed in.
using PeersRefusal = std::function<std::string(const std::vector<std::string>& arguments)>;

/// Attaches an object to `finding`, with the location of its field at `path`.
Finding about(const Snapshot& snapshot, const Ref& ref, std::string_view path, Finding finding);

/// Runs a rule, and abandons it at a malformed field, which check_validity() reports in the kinds that it knows.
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
/// Finds PersistentVolumeClaims and pod names that two workloads or members would share.
Findings check_collisions(const SnapshotIndex& index);
Findings check_budgets(const SnapshotIndex& index);
/// Checks each invocation of `rollcall peers`.
Findings check_peers_calls(const SnapshotIndex& index, const PeersRefusal& refusal);
/// Checks the annotations that assist reads.
Findings check_annotations(const Snapshot& snapshot, const Ref& set);
/// Why a pod that exists has no name under `service`, if it has none.
std::optional<Finding> check_pod(const Snapshot& snapshot, const Ref& pod, const Key& service);
/// Why a set has no pod of that ordinal.
Finding explain_absent_ordinal(const Snapshot& snapshot, const Ref& set, int ordinal);
/// Why a pod whose name resolves may still be unhealthy.
std::optional<Finding> check_health(const Snapshot& snapshot, const Ref& pod);
/// What the API server would refuse in a file, beyond what the embedded cluster does.
Findings check_validity(const Snapshot& snapshot);
/// The cluster names in workloads and ConfigMaps that will not resolve.
Findings check_mentioned_names(const SnapshotIndex& index);
/// A pod, as far as `isolate` cares.
struct Client {
  std::string ns;
  bool is_on_host_network = false;
};
/// Why the snapshot's isolation hides a Service from such a pod, if it does. It is a warning if that is not sure.
std::optional<Finding> why_hidden(const Snapshot& snapshot, const Client& client, const Key& service);
/// The mentioned names and aliases that are hidden, and failed attempts to share a Service.
Findings check_isolation(const Snapshot& snapshot);
/// What keeps a workload's pods from looking up their peers.
Findings check_resolver(const SnapshotIndex& index, const Ref& workload);
/// All of the above, except what `rollcall.dev/ignore` waives.
Findings check_everything(const Snapshot& snapshot, const PeersRefusal& refusal = {});
/// The codes that check_everything() can report.
std::vector<std::string> check_codes();

/// A Pod itself, or a workload's template.
Field template_of(const Snapshot& snapshot, const Ref& ref);
/// Whether such a pod asks the cluster's DNS, going by its `dnsPolicy`.
bool uses_cluster_dns(const Field& pod_spec);

/// Whether the Service seems meant to reach just one of these pods, which is chosen at run time: it has no selector, or
/// selects by a role. Widening its selector would send writes to replicas.
bool is_leader_service(const watch::Service& service, const watch::Labels& labels);
constexpr std::string_view fix_beside_leader_service =
    "leave this Service as it is. If members need names, add a headless one that selects them all, and make that "
    "their serviceName";

/// What to do about a Service that does not exist.
std::string fix_for_missing_service(const SnapshotIndex& index, const Key& service);

}  // namespace rollcall::diagnosis
