#include "controllers/ownership.hpp"
#include "embedded/controllers/controllers.hpp"
#include "embedded/controllers/replica_tally.hpp"

namespace rollcall::embedded {
namespace {

void scale(const Ref& ref, const ReplicaTally& tally, const ObjectCache& cache, Plan& plan) {
  const Unstructured& set = *cache.unstructured(ref);
  const auto wanted = static_cast<size_t>(set.root()["spec"]["replicas"].count(1));
  for (size_t count = tally.size(); count < wanted && !plan.is_full(); ++count) {
    plan.create(Kind::pod, controllers::pod_from_template(set.root()["spec"]["template"].json(), ref, set), "Create");
  }
  if (tally.size() <= wanted) return;
  for (const Key& key : tally.first_to_delete(std::min(tally.size() - wanted, Plan::max_steps)))
    plan.remove({Kind::pod, key}, *cache.pod(key), "Delete");
}

/// `tally` holds the pod counts from the previous pass, so that only the `changed` pods need to be examined. It is null
/// on the first pass.
Plan reconcile_replica_set(const Ref& ref, std::shared_ptr<ReplicaTally> tally, const std::set<Ref>& changed,
                           const ObjectCache& cache, WallTime now) {
  const Unstructured& set = *cache.unstructured(ref);
  if (!tally || !tally->is_valid_for(set, now)) tally = std::make_shared<ReplicaTally>(ref, cache, now);
  for (const Ref& pod : changed) tally->mark_changed(pod.key);

  Plan plan;
  plan.resume = std::bind_front(reconcile_replica_set, ref, tally);
  const Selector selector = set.root()["spec"]["selector"].selector();
  const auto belongs = [&](const Key&, const Meta& pod) { return selector.matches(pod.labels); };
  for (const Key& key : adopt_and_release(cache, ref, Kind::pod, tally->changed_pods(cache), belongs, plan))
    tally->count_pod(key, *cache.pod(key));
  if (!plan.steps.empty()) return plan;

  plan.wake = tally->advance_to(now);
  if (!set.deletion) scale(ref, *tally, cache, plan);
  plan.set_status(ref, set,
                  {{"observedGeneration", set.root()["metadata"]["generation"].count()},
                   {"replicas", tally->size()},
                   {"fullyLabeledReplicas", tally->fully_labelled()},
                   {"readyReplicas", tally->ready()},
                   {"availableReplicas", tally->available()}});
  return plan;
}

}  // namespace

Controller replica_set_controller() {
  return {"replicaset-controller",
          Kind::replica_set,
          {Kind::pod},
          [](const Ref& ref, const ObjectCache& cache, WallTime now) {
            return reconcile_replica_set(ref, nullptr, {}, cache, now);
          },
          [](const Ref& ref, const Meta& meta, const ObjectCache& cache) {
            return possible_owners(cache, Kind::replica_set, ref, meta);
          }};
}

}  // namespace rollcall::embedded
