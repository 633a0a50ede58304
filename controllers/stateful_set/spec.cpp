#include "controllers/stateful_set/spec.hpp"

#include "controllers/plan.hpp"

namespace rollcall::controllers {

StatefulSet::StatefulSet(Ref where, const Unstructured& source)
    : ref(std::move(where)),
      object(source),
      spec(source.root()["spec"]),
      status(source.root()["status"]),
      selector(spec["selector"].required().selector()),
      start(spec["ordinals"]["start"].count()),
      replicas(spec["replicas"].count(1)),
      ordered(spec["podManagementPolicy"].choice({"OrderedReady", "Parallel"}) == "OrderedReady"),
      min_ready(1s * spec["minReadySeconds"].count()),
      rolling(spec["updateStrategy"]["type"].choice({"RollingUpdate", "OnDelete"}) == "RollingUpdate"),
      delete_claims_with_set(spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"].choice({"Retain", "Delete"}) ==
                             "Delete"),
      delete_claims_when_scaled(
          spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"].choice({"Retain", "Delete"}) == "Delete"),
      replace_stuck_pods(source.root()["metadata"]["annotations"]["rollcall.dev/replace-stuck-pods"].text() == "true") {
  if (end() > INT32_MAX) spec["ordinals"]["start"].fail("leaves no room for the replicas");
  if (!rolling) return;
  const Field update = spec["updateStrategy"]["rollingUpdate"];
  partition = int64_t{start} + update["partition"].count();
  creation_partition = update.present() ? partition : int64_t{start} + status["currentReplicas"].count();
  if (update["maxUnavailable"].present())
    max_unavailable = std::max(1, scaled_count(update["maxUnavailable"], replicas, false, 1));
}

}  // namespace rollcall::controllers
