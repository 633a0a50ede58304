#include "controllers/assist/assist.hpp"

#include <algorithm>

#include "controllers/assist/claim_growth.hpp"
#include "controllers/assist/drain_guard.hpp"
#include "controllers/assist/leader_label.hpp"
#include "controllers/assist/probes.hpp"
#include "controllers/assist/rollout.hpp"
#include "controllers/assist/steps.hpp"

namespace rollcall::controllers::assist {
namespace {

constexpr std::string_view reporter = "rollcall-assist";

/// Whether this installation holds the namespace's Lease. Either way the plan wakes up to ask again, because a Lease
/// that nobody asks about is given up.
bool may_act(const Context& context, const std::string& ns, WallTime now, Plan& plan) {
  const bool is_ours = context.may_act_in(ns);
  plan.wake_at(now + (is_ours ? Duration(1min) : 500ms));
  return is_ours;
}

/// Reconciles one StatefulSet together with its rollout group. Each pass hands its censuses on to the next.
struct GroupPass {
  using Act = void (*)(const Group&, Plan&);

  Plan operator()(const std::set<Ref>& changed, const ObjectCache& cache, WallTime now) const {
    Plan plan;
    const Policy policy(cache.unstructured(ref)->root());
    if (cache.meta(ref)->deletion || (!policy.rolls && policy.problems.empty()) ||
        !may_act(*context, ref.key.ns, now, plan))
      return plan;
    act(Group(ref, *context, *censuses, changed, cache, now, plan), plan);
    plan.resume = *this;
    return plan;
  }

  Act act;
  Ref ref;
  std::shared_ptr<const Context> context;
  std::shared_ptr<Censuses> censuses = std::make_shared<Censuses>();
};

std::vector<Key> groups_affected_by(const Ref& ref, const Meta& meta, const ObjectCache& cache) {
  std::vector<Key> concerned{ref.key};
  if (ref.kind == Kind::disruption_budget) {
    concerned = is_drain_guard(meta) ? sets_guarded_by(ref, meta) : cache.all(Kind::stateful_set, ref.key.ns);
  } else if (ref.kind != Kind::stateful_set) {
    concerned = stateful_sets_affected_by(ref, meta, cache);
  }
  std::set<Key> sets;
  for (const Key& key : concerned) {
    if (!sets.contains(key))
      std::ranges::copy(group_of({Kind::stateful_set, key}, cache), std::inserter(sets, sets.end()));
  }
  return {sets.begin(), sets.end()};
}

Controller group_controller(GroupPass::Act act, const std::shared_ptr<const Context>& context) {
  return {reporter,
          Kind::stateful_set,
          {Kind::stateful_set, Kind::pod, Kind::controller_revision, Kind::disruption_budget},
          [act, context](const Ref& ref, const ObjectCache& cache, WallTime now) {
            return GroupPass{act, ref, context}({}, cache, now);
          },
          groups_affected_by};
}

/// Reconciles the PersistentVolumeClaims of one StatefulSet.
struct ClaimPass {
  Plan operator()(const std::set<Ref>& changed, const ObjectCache& cache, WallTime now) const {
    Plan plan;
    const Unstructured& set = *cache.unstructured(ref);
    const Policy policy(set.root());
    if (set.deletion || policy.claim_sizes.empty() || !policy.problems.empty() ||
        !may_act(*context, ref.key.ns, now, plan))
      return plan;
    growth->plan(StatefulSet(ref, set), policy, changed, cache, now, plan);
    plan.resume = *this;
    return plan;
  }

  Ref ref;
  std::shared_ptr<const Context> context;
  std::shared_ptr<ClaimGrowth> growth = std::make_shared<ClaimGrowth>();
};

Controller claim_controller(const std::shared_ptr<const Context>& context) {
  return {reporter,
          Kind::stateful_set,
          {Kind::pod, Kind::claim},
          [context](const Ref& ref, const ObjectCache& cache, WallTime now) {
            return ClaimPass{ref, context}({}, cache, now);
          },
          stateful_sets_affected_by};
}

/// Reconciles the leader's label on the pods of one StatefulSet. It also covers StatefulSets that have no
/// `leader-probe`, since the label must go when the annotation does.
struct LabelPass {
  Plan operator()(const std::set<Ref>& changed, const ObjectCache& cache, WallTime now) const {
    Plan plan;
    label->plan(ref, changed, cache, now, plan);
    if (!plan.steps.empty() && !may_act(*context, ref.key.ns, now, plan)) plan.steps.clear();
    plan.resume = *this;
    return plan;
  }

  Ref ref;
  std::shared_ptr<const Context> context;
  std::shared_ptr<LeaderLabel> label = std::make_shared<LeaderLabel>();
};

Controller label_controller(const std::shared_ptr<const Context>& context) {
  return {reporter,
          Kind::stateful_set,
          {Kind::pod},
          [context](const Ref& ref, const ObjectCache& cache, WallTime now) {
            return LabelPass{ref, context}({}, cache, now);
          },
          stateful_sets_affected_by};
}

/// Each probe has its own controller, so that a pod's slow `settled-probe` does not delay its `leader-probe`.
Controller probe_controller(Call::Purpose purpose, const std::shared_ptr<const Context>& context) {
  const auto reconcile = [purpose, context](const Ref& ref, const ObjectCache& cache, WallTime now) {
    Plan plan;
    const Unstructured* set = probed_set_of(ref.key, cache);
    if (set != nullptr && may_act(*context, ref.key.ns, now, plan))
      plan_probe(purpose, ref.key, *set, *context, cache, now, plan);
    return plan;
  };
  return {.name = reporter,
          .kind = Kind::pod,
          .reads = {Kind::stateful_set},
          .reconcile = reconcile,
          .affected_by = probed_pods_of,
          .calls_pods = true};
}

/// Deletes drain guards that would otherwise be left behind when a StatefulSet disables assist, or when the pods that
/// it orphaned are gone. Until then it keeps the guard of orphaned pods closed.
Controller leftover_guard_controller(const std::shared_ptr<const Context>& context) {
  const auto reconcile = [context](const Ref& ref, const ObjectCache& cache, WallTime now) {
    Plan plan;
    if (is_leftover_guard(ref, cache, now, plan)) {
      plan.remove(ref, *cache.meta(ref));
    } else {
      plan_orphaned_guard(ref, cache, plan);
    }
    if (!plan.steps.empty() && !may_act(*context, ref.key.ns, now, plan)) plan.steps.clear();
    return plan;
  };
  const auto affected_by = [](const Ref& ref, const Meta& meta, const ObjectCache& cache) {
    // A new guard makes its owners' old guards redundant, and no pod can be evicted while it has both.
    std::vector<Key> guards = cache.owned(Kind::disruption_budget, ref.key.ns, meta.uid);
    for (const Owner& owner : meta.owners)
      std::ranges::copy(cache.owned(Kind::disruption_budget, ref.key.ns, owner.uid), std::back_inserter(guards));
    return guards;
  };
  return {reporter, Kind::disruption_budget, {Kind::stateful_set, Kind::disruption_budget}, reconcile, affected_by};
}

}  // namespace

std::vector<Controller> make_controllers(const Context& context, const Caller& caller) {
  const auto shared = std::make_shared<const Context>(context);
  std::vector<Controller> all{group_controller(plan_rollout, shared),
                              group_controller(plan_drain_guard, shared),
                              leftover_guard_controller(shared),
                              probe_controller(Call::Purpose::settled_probe, shared),
                              probe_controller(Call::Purpose::leader_probe, shared),
                              label_controller(shared),
                              claim_controller(shared)};
  for (Controller& controller : all) controller.step_handler = make_step_handler(caller);
  return all;
}

}  // namespace rollcall::controllers::assist
