#include <bit>

#include "controllers/ownership.hpp"
#include "embedded/controllers/controllers.hpp"

namespace rollcall::embedded {
namespace {

/// Times compare on a log scale, so that pods of much the same age go in no fixed order.
auto magnitude(Duration age) {
  return std::bit_width(static_cast<uint64_t>(std::max(age, Duration()).count()));
}

/// The stock order, less what needs nodes or containers. The lowest goes first.
auto deletion_rank(const Pod& pod, WallTime now) {
  const int phase = pod.phase == Pod::Phase::pending ? 0 : pod.phase == Pod::Phase::unknown ? 1 : 2;
  const Duration ready_for = pod.ready ? now - pod.readiness_changed.value_or(now) : Duration();
  return std::tuple(phase, pod.ready, pod.deletion_cost, magnitude(ready_for), magnitude(now - pod.created),
                    std::string_view(pod.uid));
}

void scale(const Ref& ref, std::vector<Key> pods, const ObjectCache& cache, WallTime now, Plan& plan) {
  const Unstructured& set = *cache.unstructured(ref);
  const auto wanted = static_cast<size_t>(set.root()["spec"]["replicas"].count(1));
  for (size_t count = pods.size(); count < wanted && !plan.is_full(); ++count) {
    plan.create(Kind::pod, controllers::pod_from_template(set.root()["spec"]["template"].json(), ref, set), "Create");
  }
  if (pods.size() <= wanted) return;
  std::sort(pods.begin(), pods.end(), [&](const Key& a, const Key& b) {
    return deletion_rank(*cache.pod(a), now) < deletion_rank(*cache.pod(b), now);
  });
  for (size_t i = 0; i < pods.size() - wanted && !plan.is_full(); ++i)
    plan.remove({Kind::pod, pods[i]}, *cache.pod(pods[i]), "Delete");
}

Plan reconcile_replica_set(const Ref& ref, const ObjectCache& cache, WallTime now) {
  const Unstructured& set = *cache.unstructured(ref);
  const Field spec = set.root()["spec"];
  const Selector selector = spec["selector"].selector();
  Plan plan;
  std::vector<Key> pods = adopt_and_release(
      cache, ref, Kind::pod, [&](const Key&, const Meta& pod) { return selector.matches(pod.labels); }, plan);
  if (!plan.steps.empty()) return plan;

  // A terminating pod no longer counts, so its replacement overlaps with it.
  std::erase_if(pods, [&](const Key& key) { return cache.pod(key)->deletion || cache.pod(key)->has_finished(); });
  if (!set.deletion) scale(ref, pods, cache, now, plan);

  const auto count = [&](const auto& holds) {
    return std::count_if(pods.begin(), pods.end(), [&](const Key& key) { return holds(*cache.pod(key)); });
  };
  const Labels labels = spec["template"]["metadata"]["labels"].labels();
  const Duration min_ready = 1s * spec["minReadySeconds"].count();
  plan.set_status(
      ref, set,
      {{"observedGeneration", set.root()["metadata"]["generation"].count()},
       {"replicas", pods.size()},
       {"fullyLabeledReplicas", count([&](const Pod& pod) { return pod.labels.include(labels); })},
       {"readyReplicas", count([](const Pod& pod) { return pod.ready; })},
       {"availableReplicas", count([&](const Pod& pod) { return is_available(pod, min_ready, now, plan); })}});
  return plan;
}

}  // namespace

Controller replica_set_controller() {
  return {"replicaset-controller",
          Kind::replica_set,
          {Kind::pod},
          reconcile_replica_set,
          [](const Ref& ref, const Meta& meta, const ObjectCache& cache) {
            return possible_owners(cache, Kind::replica_set, ref, meta);
          }};
}

}  // namespace rollcall::embedded
