#include "controllers/assist/assist.hpp"

#include <algorithm>

#include "controllers/assist/claim_growth.hpp"
#include "controllers/assist/rollout.hpp"

namespace rollcall::controllers::assist {
namespace {

Plan reconcile(const Ref& ref, const ObjectCache& cache, const NameLifetimes& lifetimes, WallTime now) {
  Plan plan;
  const Unstructured& object = *cache.unstructured(ref);
  const Policy policy(object.root());
  if (object.deletion) return plan;
  for (const FieldError& problem : policy.problems) plan.events.push_back({"InvalidAnnotation", problem.what(), true});
  if (!policy.problems.empty()) {
    plan.condition = "invalid";
    return plan;
  }
  if (policy.rolls) plan_rollout(Members(ref, cache, lifetimes, now, plan), policy, plan);
  if (!policy.claim_sizes.empty()) plan_claim_growth(StatefulSet(ref, object), policy, cache, now, plan);
  return plan;
}

std::vector<Key> affected_by(const Ref& ref, const Meta& meta, const ObjectCache& cache) {
  std::vector<Key> sets;
  for (const Key& key :
       ref.kind == Kind::stateful_set ? std::vector{ref.key} : stateful_sets_affected_by(ref, meta, cache)) {
    std::ranges::copy(group_of({Kind::stateful_set, key}, cache), std::back_inserter(sets));
  }
  return sets;
}

}  // namespace

Controller make_controller(const NameLifetimes& lifetimes) {
  return {"rollcall-assist",
          Kind::stateful_set,
          {Kind::stateful_set, Kind::pod, Kind::claim, Kind::controller_revision},
          [&lifetimes](const Ref& ref, const ObjectCache& cache, WallTime now) {
            return reconcile(ref, cache, lifetimes, now);
          },
          affected_by};
}

}  // namespace rollcall::controllers::assist
