#include <fmt/format.h>

#include "controllers/controller.hpp"
#include "controllers/ownership.hpp"
#include "controllers/stateful_set/claims.hpp"
#include "controllers/stateful_set/revisions.hpp"
#include "controllers/stateful_set/roster.hpp"
#include "controllers/stateful_set/termination.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::controllers {
namespace {

/// One pass over one StatefulSet. Each stage returns whether the next may go ahead.
class Pass {
 public:
  Pass(const StatefulSet& set, const Revisions& revisions, Roster& roster, const ObjectCache& cache, WallTime now,
       Plan& plan)
      : set_(set), revisions_(revisions), roster_(roster), cache_(cache), now_(now), plan_(plan) {}

  void run(const std::vector<Key>& unchecked_pods) {
    classify_pods(unchecked_pods);
    report_stuck_pods();
    if (!set_.object.deletion && replace_stuck_pods() && fill_range() && remove_surplus() && set_.rolling) {
      if (set_.max_unavailable) {
        update_within_budget(*set_.max_unavailable);
      } else {
        update_one_by_one();
      }
    }
    plan_.set_status(set_.ref, set_.object, status());

    const auto is_ready_on_current = [&](const auto& entry) {
      return entry.second->ready && revision_of(*entry.second) == revisions_.current();
    };
    if (roster_.count(revisions_.current()) > 0 || std::any_of(pods_.begin(), pods_.end(), is_ready_on_current))
      revisions_.note_working(revisions_.current(), plan_);
    std::set<std::string_view> in_use = roster_.revisions();
    for (const auto& [ordinal, pod] : pods_) in_use.insert(revision_of(*pod));
    revisions_.prune(in_use, plan_);
  }

 private:
  bool is_up(const Pod& pod) const {
    return pod.phase == Pod::Phase::running && is_available(pod, set_.min_ready, now_, plan_);
  }
  bool is_healthy(const Pod* pod) const { return pod != nullptr && !pod->deletion && is_up(*pod); }
  bool is_outdated(const Pod* pod) const {
    return pod != nullptr && !pod->deletion && revision_of(*pod) != revisions_.update();
  }
  /// Returns the pod, or null. A steady pod becomes unchecked, so that the stages can act on it.
  const Pod* pod_at(int ordinal) {
    if (roster_.mark_unchecked(set_, ordinal)) pods_[ordinal] = cache_.pod(set_.pod_key(ordinal));
    return pods_.contains(ordinal) ? pods_.at(ordinal) : nullptr;
  }

  // next_up() and next_down() step through the StatefulSet's ordinals, skipping steady pods. Past the end, they return
  // nothing.
  std::optional<int> next_up(int64_t from) const {
    const int64_t ordinal = roster_.skip_up(from);
    return ordinal < set_.end() ? std::optional(static_cast<int>(ordinal)) : std::nullopt;
  }
  /// This stops at the partition. It skips steady pods that are outdated only with `past_outdated`.
  std::optional<int> next_down(int64_t from, bool past_outdated = false) const {
    const int64_t ordinal = past_outdated ? roster_.skip_down(from) : roster_.skip_down(from, revisions_.update());
    return ordinal >= set_.partition ? std::optional(static_cast<int>(ordinal)) : std::nullopt;
  }

  bool needs_nothing(int ordinal, const Pod& pod) const {
    if (!is_healthy(&pod)) return false;
    Plan upkeep;
    maintain(ordinal, pod, upkeep);
    return upkeep.steps.empty() && upkeep.events.empty();
  }

  void classify_pods(const std::vector<Key>& unchecked_pods) {
    for (const Key& key : unchecked_pods) {
      const int ordinal = watch::Ordinal::of(key.name)->number;
      if (const Pod* pod = cache_.pod(key); needs_nothing(ordinal, *pod)) {
        roster_.mark_steady(set_, ordinal, revision_of(*pod));
      } else {
        pods_[ordinal] = pod;
      }
    }
    plan_.examined = pods_.size();
    // The stages also need the lowest pod, and one more surplus pod than a plan can delete.
    if (const auto lowest = roster_.lowest()) pod_at(*lowest);
    for (const int ordinal : roster_.surplus(set_, set_.ordered ? 1 : Plan::max_steps + 1)) pod_at(ordinal);
  }

  void remove(int ordinal) {
    if (removed_.insert(ordinal).second) plan_.remove({Kind::pod, set_.pod_key(ordinal)}, *pods_.at(ordinal), "Delete");
  }

  void report_stuck_pods() {
    for (const auto& [ordinal, pod] : pods_) {
      if (!pod->deletion) continue;
      const WallTime overdue = termination_overdue_at(*pod);
      if (now_ < overdue) {
        plan_.wake_at(overdue);
        continue;
      }
      plan_.events.push_back(
          {"PodStuckTerminating",
           fmt::format("Pod {} is past its grace period, and blocks its ordinal. If its node is lost, make sure that "
                       "the node is off, and only then force-delete the pod.",
                       set_.pod_key(ordinal).name),
           true});
    }
  }

  /// Whether the StatefulSet moved on from this older revision before all of its pods had run on it.
  bool is_abandoned(std::string_view revision) const {
    if (revision == revisions_.current()) return revisions_.has_never_worked(revision);
    // Under OnDelete, Kubernetes before 1.37 never advanced the current revision, so the one found at takeover may be
    // stale. Pods are replaced from the highest ordinal down, so the lowest pod shows which revision ran last.
    return set_.rolling || revisions_.current() == revisions_.update() ||
           revision != revision_of(*pods_.begin()->second);
  }

  bool replace_stuck_pods() {
    if (!set_.unknown_strategy.empty()) return true;
    for (const auto& [ordinal, pod] : pods_) {
      const bool superseded = set_.in_range(ordinal) && ordinal >= set_.creation_partition && is_outdated(pod);
      if (set_.replace_stuck_pods && superseded && !pod->ready && is_abandoned(revision_of(*pod))) remove(ordinal);
    }
    return removed_.empty();
  }

  bool fill_range() {
    for (auto next = next_up(set_.start); next; next = next_up(int64_t{*next} + 1)) {
      const int ordinal = *next;
      const Pod* pod = pod_at(ordinal);
      if (pod == nullptr) {
        create(ordinal);
      } else if (pod->has_finished() && !pod->deletion) {
        remove(ordinal);  // It is recreated only once it is gone.
      } else if (!pod->deletion) {
        maintain(ordinal, *pod, plan_);
      }
      if ((set_.ordered && !is_healthy(pod)) || plan_.is_full()) return false;
    }
    return true;
  }

  /// Returns null if the pod must not be created yet.
  const std::string* revision_for_new_pod(int ordinal) const {
    if (set_.unknown_strategy.empty())
      return ordinal < set_.creation_partition ? &revisions_.current() : &revisions_.update();
    // Recreate promises that two revisions never run together, so a new pod joins those that are running.
    bool old_pods_remain = roster_.count() > roster_.count(revisions_.update());
    bool current_is_running = roster_.count(revisions_.current()) > 0;
    for (const auto& [other, pod] : pods_) {
      old_pods_remain |= revision_of(*pod) != revisions_.update();
      current_is_running |= !pod->deletion && revision_of(*pod) == revisions_.current();
    }
    if (!old_pods_remain) return &revisions_.update();
    return current_is_running ? &revisions_.current() : nullptr;
  }

  void create(int ordinal) {
    const Key key = set_.pod_key(ordinal);
    const Claims claims(set_, ordinal, cache_);
    if (cache_.pod(key) != nullptr) {
      plan_.events.push_back(
          {"FailedCreate", "Pod " + key.name + " exists, but does not belong to this StatefulSet", true});
      return;
    }
    const std::string* revision = revision_for_new_pod(ordinal);
    if (revision == nullptr || claims.block_new_pod()) return;
    claims.create_missing(plan_);

    Json pod = pod_from_template(revisions_.template_of(*revision), set_.ref, set_.object);
    pod["metadata"]["name"] = key.name;
    pod["metadata"]["labels"].update(Json{{watch::label::pod_name, key.name},
                                          {watch::label::pod_index, std::to_string(ordinal)},
                                          {revision_label, *revision}});
    pod["spec"]["hostname"] = key.name;
    pod["spec"]["subdomain"] = set_.spec["serviceName"].text();
    claims.mount_in(pod["spec"]);
    plan_.create(Kind::pod, std::move(pod), "Create");
  }

  void maintain(int ordinal, const Pod& pod, Plan& plan) const {
    const Claims claims(set_, ordinal, cache_);
    if (pod.phase == Pod::Phase::pending) claims.create_missing(plan);
    claims.assign_owners(pod, plan);
    if (const Key key = set_.pod_key(ordinal); pod.labels.find(watch::label::pod_name) != key.name) {
      plan.patch(
          {Kind::pod, key}, pod,
          {{"metadata",
            {{"labels", {{watch::label::pod_name, key.name}, {watch::label::pod_index, std::to_string(ordinal)}}}}}},
          "Update");
    }
  }

  bool remove_surplus() {
    std::vector<int> surplus;
    std::optional<int> lowest_unhealthy;
    for (const auto& [ordinal, pod] : pods_) {
      if (set_.in_range(ordinal)) continue;
      surplus.push_back(ordinal);
      if (!lowest_unhealthy && !is_healthy(pod)) lowest_unhealthy = ordinal;
      // This must happen before the pod is deleted, since its PVCs may have to be deleted with it.
      Claims(set_, ordinal, cache_).assign_owners(*pod, plan_);
    }
    for (; !surplus.empty() && !plan_.is_full(); surplus.pop_back()) {
      const Pod* pod = pods_.at(surplus.back());
      const bool must_wait = set_.ordered && !is_healthy(pod) && surplus.back() != lowest_unhealthy;
      if (!pod->deletion && !must_wait) remove(surplus.back());
      if (set_.ordered) return false;
    }
    return surplus.empty();
  }

  void update_one_by_one() {
    for (auto next = next_down(set_.end() - 1); next; next = next_down(*next - 1)) {
      const Pod* pod = pod_at(*next);
      if (is_outdated(pod)) return remove(*next);
      if (!is_healthy(pod)) return;
    }
  }

  /// Whether the pod would be recreated on the update revision. Without a `rollingUpdate` block, the lowest
  /// `currentReplicas` ordinals are recreated on the current revision, so deleting one of them for an update would only
  /// restart it again and again.
  bool would_return_updated(int ordinal, const Pod& pod) const {
    return ordinal >= set_.creation_partition - (revision_of(pod) == revisions_.current() ? 1 : 0);
  }

  void update_within_budget(int budget) {
    bool update_is_healthy = true;
    for (auto next = next_up(set_.start); next; next = next_up(int64_t{*next} + 1)) {
      const Pod* pod = pod_at(*next);
      if (is_healthy(pod)) continue;
      --budget;
      update_is_healthy &= is_outdated(pod);
    }
    for (auto next = next_down(set_.end() - 1, budget <= 0); next && !plan_.is_full();
         next = next_down(*next - 1, budget <= 0)) {
      const Pod* pod = pod_at(*next);
      if (!is_outdated(pod)) continue;
      // Replacing a pod that is already down costs nothing, as long as the new revision has not shown itself to be bad.
      if (is_healthy(pod) ? budget-- > 0 : update_is_healthy && would_return_updated(*next, *pod)) remove(*next);
    }
  }

  Json status() const {
    int ready = roster_.count();
    int available = ready;
    int current = roster_.count(revisions_.current());
    int updated = roster_.count(revisions_.update());
    for (const auto& [ordinal, pod] : pods_) {
      ready += pod->phase == Pod::Phase::running && pod->ready ? 1 : 0;
      available += is_up(*pod) ? 1 : 0;
      if (pod->deletion || removed_.contains(ordinal)) continue;
      current += revision_of(*pod) == revisions_.current() ? 1 : 0;
      updated += revision_of(*pod) == revisions_.update() ? 1 : 0;
    }
    const int total = roster_.count() + static_cast<int>(pods_.size());
    // Scaling to zero and back must not get round a partition.
    const bool held_back = set_.replicas == 0 && set_.partition > set_.start;
    const bool complete = !held_back && total == set_.replicas && updated == total && available == total;
    return {{"observedGeneration", set_.object.root()["metadata"]["generation"].count()},
            {"replicas", total},
            {"readyReplicas", ready},
            {"availableReplicas", available},
            {"currentReplicas", complete ? updated : current},
            {"updatedReplicas", updated},
            {"currentRevision", complete ? revisions_.update() : revisions_.current()},
            {"updateRevision", revisions_.update()},
            {"collisionCount", revisions_.collision_count()}};
  }

  const StatefulSet& set_;
  const Revisions& revisions_;
  Roster& roster_;
  const ObjectCache& cache_;
  WallTime now_;
  Plan& plan_;
  /// The unchecked pods, by ordinal.
  std::map<int, const Pod*> pods_;
  std::set<int> removed_;
};

/// `roster` holds what the previous pass learned about the pods. It is null on the first pass.
Plan reconcile(const Ref& ref, std::shared_ptr<Roster> roster, const std::set<Ref>& changed, const ObjectCache& cache,
               WallTime now) {
  const StatefulSet set(ref, *cache.unstructured(ref));
  if (!roster || !roster->is_valid_for(set)) roster = std::make_shared<Roster>(set, cache);
  for (const Ref& each : changed) roster->note_change(set, each);

  Plan plan;
  plan.resume = std::bind_front(reconcile, ref, roster);
  for (const FieldError& problem : set.problems)
    plan.events.push_back(
        {"InvalidField", fmt::format("{}; the rest of the StatefulSet is applied", problem.what()), true});
  if (!set.unknown_strategy.empty()) {
    plan.events.push_back({"UnknownStrategy",
                           fmt::format("Rollcall does not implement the update strategy {}, so it replaces no running "
                                       "pod. To apply a new template, scale the StatefulSet to 0 and back.",
                                       set.unknown_strategy),
                           true});
  }
  const auto matches = [&](const Key& /*key*/, const Meta& meta) { return set.selector.matches(meta.labels); };
  const auto is_member = [&](const Key& key, const Meta& meta) {
    const auto ordinal = watch::Ordinal::of(key.name);
    return ordinal && key == set.pod_key(ordinal->number) && matches(key, meta);
  };
  const std::vector<Key> owned_revisions = adopt_and_release(cache, ref, Kind::controller_revision, matches, plan);
  const std::vector<Key> pods =
      adopt_and_release(cache, ref, Kind::pod, roster->unchecked_pods(cache), is_member, plan);
  if (!plan.steps.empty()) return plan;

  // While the StatefulSet is being deleted, its revisions are being orphaned or collected, and must not be recreated.
  Plan discarded;
  const Revisions revisions(set, owned_revisions, cache, set.object.deletion ? discarded : plan);
  Pass(set, revisions, *roster, cache, now, plan).run(pods);
  return plan;
}

}  // namespace

std::vector<Key> stateful_sets_affected_by(const Ref& ref, const Meta& meta, const ObjectCache& cache) {
  std::vector<Key> sets;
  if (ref.kind == Kind::controller_revision) return possible_owners(cache, Kind::stateful_set, ref, meta);
  if (meta.controller() != nullptr) sets = possible_owners(cache, Kind::stateful_set, ref, meta);
  // Also match by name: a pod with another owner still blocks its ordinal, and a PVC is named `TEMPLATE-STATEFULSET-N`.
  const auto ordinal = watch::Ordinal::of(ref.key.name);
  for (std::string_view name = ordinal ? ordinal->set : ""; !name.empty();) {
    const Key key{ref.key.ns, std::string(name)};
    if (cache.unstructured({Kind::stateful_set, key}) != nullptr) sets.push_back(key);
    const size_t dash = ref.kind == Kind::claim ? name.find('-') : std::string_view::npos;
    name = dash == std::string_view::npos ? "" : name.substr(dash + 1);
  }
  return sets;
}

bool may_belong_to_stateful_set(const Key& key, const Pod& pod) {
  return watch::Ordinal::of(key.name) || (pod.controller() != nullptr && pod.controller()->is(Kind::stateful_set));
}

Controller stateful_set_controller(const Key& ignored) {
  return {"statefulset-controller",
          Kind::stateful_set,
          {Kind::pod, Kind::claim, Kind::controller_revision},
          [ignored](const Ref& ref, const ObjectCache& cache, WallTime now) {
            return ref.key == ignored ? Plan() : reconcile(ref, nullptr, {}, cache, now);
          },
          stateful_sets_affected_by};
}

}  // namespace rollcall::controllers
