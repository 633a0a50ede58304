#include <fmt/format.h>

#include "controllers/ownership.hpp"
#include "embedded/controllers/controllers.hpp"
#include "embedded/controllers/deployment/rollout.hpp"
#include "watch/objects/go_json.hpp"

namespace rollcall::embedded {
namespace {

using Set = Rollout::Set;

/// Whether any pod of an old ReplicaSet remains, even a terminating one, since under Recreate two versions never run at
/// once. One such pod is enough, so the pods are listed again only when none of those `listed` last time is left.
bool old_pods_remain(const Rollout& rollout, const ObjectCache& cache, std::vector<Key>& listed) {
  const auto is_old_set = [&](const Owner& owner) {
    return std::ranges::any_of(rollout.sets,
                               [&](const Set& set) { return !set.is_new && set.object->uid == owner.uid; });
  };
  const auto any_is_left = [&] {
    for (; !listed.empty(); listed.pop_back()) {
      const Pod* pod = cache.pod(listed.back());
      if (pod != nullptr && !pod->has_finished() && std::ranges::any_of(pod->owners, is_old_set)) return true;
    }
    return false;
  };
  if (any_is_left()) return true;
  for (const Set& set : rollout.sets) {
    if (set.is_new) continue;
    listed = cache.owned(Kind::pod, set.key.ns, set.object->uid);
    if (any_is_left()) return true;
  }
  return false;
}

Json size_annotations(const Rollout& rollout) {
  return {{annotation::desired_replicas, std::to_string(rollout.replicas)},
          {annotation::max_replicas, std::to_string(rollout.replicas + rollout.max_surge)}};
}

void create_set(const Ref& ref, const Rollout& rollout, int size, const ObjectCache& cache, Plan& plan) {
  // The built-in controller hashes a dump of Go structs, so this hash differs. That is harmless, because ReplicaSets
  // are matched by template.
  Json pod_template = rollout.spec["template"].json();
  std::string hash;
  Key key{ref.key.ns, ""};
  for (int collisions = 0; hash.empty() || cache.unstructured({Kind::replica_set, key}) != nullptr; ++collisions) {
    hash = watch::name_hash(watch::to_go_json(pod_template) + std::to_string(collisions));
    key.name = ref.key.name.substr(0, 242) + "-" + hash;
  }
  Json selector = rollout.spec["selector"].json();
  selector["matchLabels"][template_hash_label] = pod_template["metadata"]["labels"][template_hash_label] = hash;
  Json annotations = size_annotations(rollout);
  annotations[annotation::revision] = std::to_string(rollout.highest_old_revision() + 1);

  plan.create(
      Kind::replica_set,
      {{"metadata",
        {{"name", key.name},
         {"namespace", key.ns},
         {"labels", pod_template["metadata"]["labels"]},
         {"annotations", annotations},
         {"ownerReferences", controllers::to_json({controllers::controller_reference(ref, rollout.deployment)})}}},
       {"spec",
        {{"replicas", size},
         {"minReadySeconds", rollout.spec["minReadySeconds"].count()},
         {"selector", selector},
         {"template", pod_template}}}});
}

void update_set(const Rollout& rollout, const Set& set, Plan& plan) {
  Json changes;
  if (set.wanted != set.replicas || (set.replicas > 0 && set.desired_when_scaled != rollout.replicas)) {
    changes = {{"spec", {{"replicas", set.wanted}}}, {"metadata", {{"annotations", size_annotations(rollout)}}}};
  }
  if (set.is_new && set.revision <= rollout.highest_old_revision()) {  // A rollback.
    changes["metadata"]["annotations"][annotation::revision] = std::to_string(rollout.highest_old_revision() + 1);
  }
  const int min_ready = rollout.spec["minReadySeconds"].count();
  if (set.is_new && set.object->root()["spec"]["minReadySeconds"].count() != min_ready)
    changes["spec"]["minReadySeconds"] = min_ready;
  if (!changes.is_null()) plan.patch({Kind::replica_set, set.key}, *set.object, std::move(changes));
}

void prune_history(const Rollout& rollout, Plan& plan) {
  std::vector<const Set*> old;
  for (const Set& set : rollout.sets) {
    if (!set.is_new && !set.object->deletion) old.push_back(&set);
  }
  std::sort(old.begin(), old.end(), [](const Set* a, const Set* b) { return a->revision > b->revision; });
  for (auto i = static_cast<size_t>(rollout.spec["revisionHistoryLimit"].count(10)); i < old.size(); ++i) {
    if (old[i]->replicas == 0 && old[i]->current == 0) plan.remove({Kind::replica_set, old[i]->key}, *old[i]->object);
  }
}

Plan reconcile(const Ref& ref, const std::shared_ptr<std::vector<Key>>& old_pods, const std::set<Ref>& /*changed*/,
               const ObjectCache& cache, WallTime now) {
  const Unstructured& deployment = *cache.unstructured(ref);
  const Selector selector = deployment.root()["spec"]["selector"].selector();
  Plan plan;
  const auto owned = adopt_and_release(
      cache, ref, Kind::replica_set, [&](const Key&, const Meta& set) { return selector.matches(set.labels); }, plan);
  if (!plan.steps.empty()) return plan;

  Rollout rollout(deployment, owned, cache);
  if (!deployment.deletion) {
    const bool has_old_pods = !rollout.rolling && old_pods_remain(rollout, cache, *old_pods);
    if (has_old_pods) plan.resume = std::bind_front(reconcile, ref, old_pods);
    const bool under_way = choose_sizes(rollout, has_old_pods);
    for (const Set& set : rollout.sets) update_set(rollout, set, plan);
    if (const auto size = first_size(rollout, has_old_pods); under_way && size && rollout.new_set() == nullptr)
      create_set(ref, rollout, *size, cache, plan);
    if (plan.steps.empty() && (rollout.paused || rollout.is_complete())) prune_history(rollout, plan);
  }

  const std::string revision = rollout.new_set() != nullptr ? std::to_string(rollout.new_set()->revision) : "";
  if (!revision.empty() && deployment.root()["metadata"]["annotations"][annotation::revision].text() != revision) {
    plan.patch(ref, deployment, {{"metadata", {{"annotations", {{annotation::revision, revision}}}}}});
  } else {
    plan.set_status(ref, deployment, status_of(rollout, now, plan));
  }
  return plan;
}

std::vector<Key> affected_by(const Ref& ref, const Meta& meta, const ObjectCache& cache) {
  if (ref.kind == Kind::replica_set) return possible_owners(cache, Kind::deployment, ref, meta);
  // Only a pod's removal matters. Recreate waits for it, and no ReplicaSet's status shows it.
  if (meta.controller() == nullptr || !meta.controller()->is(Kind::replica_set)) return {};
  if (!meta.deletion && !cache.pod(ref.key)->has_finished()) return {};
  const Ref set{Kind::replica_set, {ref.key.ns, meta.controller()->name}};
  return cache.meta(set) != nullptr ? affected_by(set, *cache.meta(set), cache) : std::vector<Key>();
}

}  // namespace

Controller deployment_controller() {
  const auto afresh = [](const Ref& ref, const ObjectCache& cache, WallTime now) {
    return reconcile(ref, std::make_shared<std::vector<Key>>(), {}, cache, now);
  };
  return {"deployment-controller", Kind::deployment, {Kind::replica_set, Kind::pod}, afresh, affected_by};
}

}  // namespace rollcall::embedded
