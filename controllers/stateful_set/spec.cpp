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
      replicas(spec["replicas"].count(1)) {
  // A field that cannot be used keeps its default, which is the cautious choice. A newer API server may allow values
  // that we do not know.
  const auto read = [this](const auto& assign) {
    try {
      assign();
    } catch (const FieldError& error) {
      problems.push_back(error);
    }
  };
  const auto deletes_claims = [this](std::string_view when) {
    return spec["persistentVolumeClaimRetentionPolicy"][when].choice({"Retain", "Delete"}) == "Delete";
  };
  read([&] { ordered = spec["podManagementPolicy"].choice({"OrderedReady", "Parallel"}) == "OrderedReady"; });
  read([&] { min_ready = 1s * spec["minReadySeconds"].count(); });
  read([&] { delete_claims_with_set = deletes_claims("whenDeleted"); });
  read([&] { delete_claims_when_scaled = deletes_claims("whenScaled"); });
  read([&] { history_limit = spec["revisionHistoryLimit"].integer(10); });
  read([&] {
    replace_stuck_pods =
        source.root()["metadata"]["annotations"]["rollcall.dev/replace-stuck-pods"].choice({"false", "true"}) == "true";
  });
  read([&] { read_update_strategy(); });
  if (end() > INT32_MAX) {
    problems.emplace_back(spec["ordinals"]["start"].path(), "leaves no room for the replicas");
    replicas = INT32_MAX - start;
  }
}

void StatefulSet::read_update_strategy() {
  if (const std::string_view type = spec["updateStrategy"]["type"].text(); !type.empty() && type != "RollingUpdate") {
    if (type != "OnDelete") unknown_strategy = type;
    return;
  }
  const Field update = spec["updateStrategy"]["rollingUpdate"];
  partition = int64_t{start} + update["partition"].count();
  creation_partition = update.present() ? partition : int64_t{start} + status["currentReplicas"].count();
  rolling = true;
  // With the feature on, the API server fills in `maxUnavailable`, but only in a block that exists. Without a block
  // there is no telling, and the feature's behaviour is both the safer one and the default since Kubernetes 1.37.
  if (!update.present() || update["maxUnavailable"].present())
    max_unavailable = std::max(1, scaled_count(update["maxUnavailable"], replicas, false, 1));
}

}  // namespace rollcall::controllers
