#pragma once

#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers {

/// The PersistentVolumeClaims of one ordinal. The controller only sets their owners; the garbage collector deletes
/// them.
class Claims {
 public:
  Claims(const StatefulSet& set, int ordinal, const ObjectCache& cache);

  /// Whether a new pod must wait, because one of its PVCs is being deleted or is about to be.
  bool block_new_pod() const;
  void create_missing(Plan& plan) const;
  /// Plans to make the PVCs' owner references match the retention policy.
  void assign_owners(const Pod& pod, Plan& plan) const;
  /// Adds a volume for each PVC to a pod's spec.
  void mount_in(Json& pod_spec) const;

 private:
  struct Claim {
    Field claim_template;
    Ref ref;
    /// Null if it does not exist.
    const Unstructured* object;
  };

  const StatefulSet& set_;
  int ordinal_;
  Ref pod_;
  std::vector<Claim> claims_;
};

}  // namespace rollcall::controllers
