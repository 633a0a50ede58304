#pragma once

#include "diagnosis/snapshot/snapshot.hpp"

namespace rollcall::diagnosis {

/// The pods of a StatefulSet or an Indexed Job, whose hostnames are NAME-NUMBER.
struct NumberedPods {
  /// Returns nothing for any other kind of workload.
  static std::optional<NumberedPods> of(const Snapshot& snapshot, const Ref& workload);
  /// Finds the workload that would give a pod this hostname. Of two with one name, it prefers the one under `service`.
  static std::optional<NumberedPods> named(const Snapshot& snapshot, const Key& host, std::string_view service = {});

  std::string_view kind() const { return info(workload.kind).name; }
  /// What the pods' numbers are called.
  std::string_view numbers() const { return workload.kind == Kind::job ? "indexes" : "ordinals"; }
  int64_t last() const { return int64_t{first} + count - 1; }
  bool has(int number) const { return number >= first && number <= last(); }

  Ref workload;
  /// The `serviceName` or `subdomain` field.
  Field service;
  int first = 0;
  int count = 0;
  /// OpenKruise can skip ordinals.
  bool may_skip = false;
};

}  // namespace rollcall::diagnosis
