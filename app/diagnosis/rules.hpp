#pragma once

#include "app/diagnosis/snapshot.hpp"

// The faults that keep names from resolving. `check` asks about every object, and `explain` about those on a name's
// way.
namespace rollcall::diagnosis {

struct Finding {
  enum class Severity { error, warning };

  Severity severity;
  /// Stays the same from release to release.
  std::string_view code;
  std::string cause;
  std::string fix;
  /// What it is about, if that is an object, and where that is written, if in a file.
  std::string object = {};
  Place place = {};

  bool is_error() const { return severity == Severity::error; }
  /// `file:line: error: Object: cause`
  std::string headline() const;
  watch::Json to_json() const;
};
using Findings = std::vector<Finding>;

/// `finding`, as being about the field at `path` of an object.
Finding about(const Snapshot& snapshot, const Ref& ref, std::string_view path, Finding finding);

Findings check_service(const Snapshot& snapshot, const Ref& service);
Findings check_workload(const Snapshot& snapshot, const Ref& workload);
/// Of the annotations that assist reads.
Findings check_annotations(const Snapshot& snapshot, const Ref& set);
/// Why a pod that exists has no name under `service`, if it has none.
std::optional<Finding> check_pod(const Snapshot& snapshot, const Ref& pod, const Key& service);
/// Why a set has no pod of that ordinal.
Finding explain_absent_ordinal(const Snapshot& snapshot, const Ref& set, int ordinal);
/// Why a pod that has its name may still be of no use.
std::optional<Finding> check_health(const Snapshot& snapshot, const Ref& pod);
/// What the API server would refuse in a file, beyond what the embedded cluster does.
Findings check_validity(const Snapshot& snapshot);
/// The cluster names in workloads and ConfigMaps that will not resolve.
Findings check_mentioned_names(const Snapshot& snapshot);
/// What keeps a workload's pods from looking up their peers.
Findings check_resolver(const Snapshot& snapshot, const Ref& workload);
/// All of the above, less what `rollcall.dev/ignore` waives.
Findings check_everything(const Snapshot& snapshot);
/// Those that check_everything() can give.
std::vector<std::string> check_codes();

/// A Pod itself, or a workload's template.
Field template_of(const Snapshot& snapshot, const Ref& ref);
/// Whether such a pod asks the cluster's DNS, going by its `dnsPolicy`.
bool uses_cluster_dns(const Field& pod_spec);

/// What to do about a Service that does not exist.
std::string fix_for_missing_service(const Snapshot& snapshot, const Key& service);

}  // namespace rollcall::diagnosis
