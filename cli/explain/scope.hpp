#pragma once

#include "diagnosis/rules.hpp"
#include "server/cluster/settings.hpp"
#include "zones/publish/record_options.hpp"

namespace rollcall::explanation {

/// Which of a cluster's objects one `kubernetes` directive watches and serves.
struct Scope {
  cluster::WatchSettings settings;
  zones::RecordOptions records;
  /// It also has `multicluster` zones, whose objects no snapshot holds.
  bool has_imports = false;

  /// Whether the directive's watches would report this object.
  bool watches(const watch::Ref& ref, const watch::Field& object) const;
  bool leaves_anything_out() const;
  /// Finds the option, if any, that keeps a Service's names from being served. `of_endpoint` means that the name in
  /// question is an endpoint's and not the Service's own.
  std::optional<diagnosis::Finding> why_left_out(const diagnosis::Snapshot& snapshot, const watch::Key& service,
                                                 bool of_endpoint) const;
};

}  // namespace rollcall::explanation
