#include "controllers/assist/drain_guard.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "controllers/ownership.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::controllers::assist {
namespace {

/// A StatefulSet may ask for far more replicas than will ever exist, so only this many missing pods are named.
constexpr int max_absent_names = 1000;
/// No event tells the guard of a change to a stray pod, so it looks this often.
constexpr Duration stray_check_period = 1s;

std::string guard_name(const std::string& set, const Policy& policy) {
  if (policy.group.empty()) return set + "-drain-guard";
  if (watch::is_dns_label(policy.group)) return policy.group + ".group-drain-guard";
  return fmt::format("{:x}.group-drain-guard", watch::digest_uid(policy.group));
}

bool asks_for_guard(const Unstructured& set, const Policy& policy) {
  return policy.rolls && policy.keeps_drain_guard && !set.deletion;
}

Json selector_of(const std::set<std::string>& names) {
  const Json term{{"key", watch::label::pod_name}, {"operator", "In"}, {"values", names}};
  return {{"matchLabels", nullptr}, {"matchExpressions", Json::array({term})}};
}

/// While a StatefulSet has no pods, its template shows which PDB will select them.
bool has_other_budget(const AssistedSet& members) {
  const Census& census = members.census;
  if (!census.members.empty()) return !census.by_other_budget.empty();
  const watch::Labels labels = members.set.object.root()["spec"]["template"]["metadata"]["labels"].labels();
  return std::ranges::any_of(census.basis.other_budgets,
                             [&](const OtherBudget& each) { return each.selector.matches(labels); });
}

std::set<std::string> names_listed_by(const Unstructured* budget) {
  std::set<std::string> names;
  if (budget == nullptr) return names;
  for (const Field& term : budget->root()["spec"]["selector"]["matchExpressions"].items()) {
    for (const Field& value : term["values"].items()) names.insert(value.string());
  }
  return names;
}

/// The names of a StatefulSet's pods, whether they exist or not, and of those that are being scaled away.
std::set<std::string> all_pod_names(const AssistedSet& members) {
  std::set<std::string> names;
  const auto add = [&](int64_t ordinal) { names.insert(members.set.pod_key(ordinal).name); };
  for (const auto& [ordinal, member] : members.census.members) names.insert(member.key.name);
  std::ranges::for_each(members.census.surplus, add);
  const int64_t count = std::min<int64_t>(members.set.replicas, std::ssize(names) + max_absent_names);
  for (int64_t i = 0; i < count; ++i) add(members.set.start + i);
  return names;
}

/// Whether the guard `budget` must go on selecting these pods of a StatefulSet that it no longer belongs to. That is
/// so if the StatefulSet was deleted and left them running, or if it has changed groups and lacks its new guard.
bool are_strays(const Key& set_key, const std::vector<std::string>& names, const Ref& budget,
                const ObjectCache& cache) {
  const Ref ref{Kind::stateful_set, set_key};
  const Unstructured* set = cache.unstructured(ref);
  if (set != nullptr && !set->deletion) {
    const Policy policy(set->root());
    const Ref successor{Kind::disruption_budget, {set_key.ns, guard_name(set_key.name, policy)}};
    const int allowance = group_of(ref, cache).size() > 1 ? 1 : policy.max_unavailable;
    if (!asks_for_guard(*set, policy) || successor == budget || set->root()["spec"]["replicas"].count(1) <= allowance)
      return false;
    const Unstructured* next = cache.unstructured(successor);
    if (next != nullptr && std::ranges::count(next->owners, set->uid, &Owner::uid) > 0) return false;
  }

  const std::vector<OtherBudget> others = other_budgets_in(set_key.ns, cache);
  bool is_any_left = false;
  for (const std::string& name : names) {
    const Pod* pod = cache.pod({set_key.ns, name});
    if (pod == nullptr || pod->deletion || pod->has_finished()) continue;
    if (std::ranges::any_of(others, [&](const OtherBudget& each) { return each.selector.matches(pod->labels); }))
      return false;
    is_any_left |= pod->controller() == nullptr || pod->controller()->name == set_key.name;
  }
  return is_any_left;
}

std::map<Key, std::vector<std::string>> listed_names_by_set(const Ref& budget, const ObjectCache& cache) {
  std::map<Key, std::vector<std::string>> by_set;
  for (const std::string& name : names_listed_by(cache.unstructured(budget))) {
    if (const auto ordinal = watch::Ordinal::of(name))
      by_set[{budget.key.ns, std::string(ordinal->set)}].push_back(name);
  }
  return by_set;
}

std::set<std::string> stray_names(const Ref& budget, const ObjectCache& cache) {
  std::set<std::string> strays;
  for (const auto& [set, names] : listed_names_by_set(budget, cache)) {
    if (are_strays(set, names, budget, cache)) strays.insert(names.begin(), names.end());
  }
  return strays;
}

}  // namespace

std::vector<Key> sets_guarded_by(const Ref& budget, const Meta& meta) {
  std::vector<Key> sets;
  for (const Owner& owner : meta.owners) sets.push_back({budget.key.ns, owner.name});
  return sets;
}

bool is_leftover_guard(const Ref& budget, const ObjectCache& cache, WallTime now, Plan& plan) {
  if (!is_drain_guard(*cache.meta(budget))) return false;
  // The names are used and not the owners, which the garbage collector removes when a StatefulSet orphans its pods.
  const bool is_asked_for = std::ranges::any_of(listed_names_by_set(budget, cache), [&](const auto& entry) {
    const Unstructured* set = cache.unstructured({Kind::stateful_set, entry.first});
    if (set == nullptr) return false;
    const Policy policy(set->root());
    return asks_for_guard(*set, policy) && guard_name(entry.first.name, policy) == budget.key.name;
  });
  if (is_asked_for) return false;
  plan.wake_at(now + stray_check_period);
  return stray_names(budget, cache).empty();
}

void plan_orphaned_guard(const Ref& budget, const ObjectCache& cache, Plan& plan) {
  const Unstructured& guard = *cache.unstructured(budget);
  if (!is_drain_guard(guard)) return;
  const auto sets = listed_names_by_set(budget, cache);
  const auto exists = [&](const auto& entry) {
    return cache.unstructured({Kind::stateful_set, entry.first}) != nullptr;
  };
  if (sets.empty() || std::ranges::any_of(sets, exists)) return;

  // A pod that was lagging has been left out of the selector, and may have recovered since.
  const std::set<std::string> listed = names_listed_by(&guard);
  std::set<std::string> names = listed;
  for (const Key& pod : cache.all(Kind::pod, budget.key.ns)) {
    const auto ordinal = watch::Ordinal::of(pod.name);
    if (ordinal && sets.contains({pod.ns, std::string(ordinal->set)})) names.insert(pod.name);
  }
  const std::string cause = "a new StatefulSet to adopt the orphaned pods";
  if (names == listed && guard.root()["metadata"]["annotations"][guard_cause_annotation].text() == cause) return;
  Json changes{{"spec", {{"selector", selector_of(names)}, {"minAvailable", names.size()}}}};
  changes["metadata"]["annotations"][std::string(guard_cause_annotation)] = cause;
  plan.patch(budget, guard, std::move(changes));
}

std::vector<OtherBudget> other_budgets_in(const std::string& ns, const ObjectCache& cache) {
  std::vector<OtherBudget> budgets;
  for (const Key& key : cache.plain_budgets(ns)) {
    const Unstructured& budget = *cache.unstructured({Kind::disruption_budget, key});
    // An absent selector matches no pod, and an empty one every pod.
    if (const Field selector = budget.root()["spec"]["selector"]; selector.present())
      budgets.push_back({key.name, selector.selector()});
  }
  return budgets;
}

std::string describe_other_budgets(const AssistedSet& members) {
  std::vector<std::string> names;
  int selected = 0;
  for (const auto& [name, count] : members.census.by_other_budget) {
    names.push_back(name);
    selected += count;
  }
  if (names.empty()) return "";
  return fmt::format("{} has no drain guard, because the PodDisruptionBudget {} protects {} its pods", members.name(),
                     join(names, " or "), selected < std::ssize(members.census.members) ? "some of" : "all");
}

DrainGuard::DrainGuard(const Group& group)
    : group_(group),
      ref_{Kind::disruption_budget, {group.own().set.ref.key.ns, guard_name(group.own().name(), group.own().policy)}},
      budget_(group.own().cache.unstructured(ref_)) {
  if (budget_ != nullptr && !is_drain_guard(*budget_)) budget_ = nullptr;
  for (const AssistedSet& members : group.sets) {
    // The API server refuses to evict a running pod that two PDBs select.
    if (!asks_for_guard(members.set.object, members.policy) || has_other_budget(members)) continue;
    covered_.push_back(&members);
    size_ += std::min(members.set.replicas, INT32_MAX - size_);
  }
  // No PDB is needed if all members may be down at once, as with a single replica.
  if (size_ <= (is_for_group() ? 1 : group.own().policy.max_unavailable)) covered_.clear();
}

bool DrainGuard::covers_own_set() const {
  return std::ranges::count(covered_, &group_.own()) > 0;
}

/// Whether more members are unavailable than a rollout would take down.
bool DrainGuard::exceeds_allowance() const {
  const auto sets_down =
      std::ranges::count_if(covered_, [](const AssistedSet* each) { return each->count_unavailable() > 0; });
  return sets_down > 1 || std::ranges::any_of(covered_, [](const AssistedSet* each) {
           return each->count_unavailable() > std::min(each->policy.max_unavailable, each->set.replicas);
         });
}

/// Why no ready pod may be evicted, whatever is left of the allowance, or "".
std::string DrainGuard::why_all_must_stay() const {
  for (const AssistedSet& each : group_.sets) {
    const bool is_covered = std::ranges::count(covered_, &each) > 0;
    if (!each.census.surplus.empty() || (each.count_unavailable() > 0 && (!is_covered || exceeds_allowance())))
      return each.first_wait_reason();
  }
  return "";
}

DrainGuard::Terms DrainGuard::terms() const {
  const AssistedSet& own = group_.own();
  const std::set<std::string> listed = names_listed_by(budget_);
  Terms terms{budget_ != nullptr ? stray_names(ref_, own.cache) : std::set<std::string>()};
  const int64_t size = size_ + std::ssize(terms.names);
  const int allowance = is_for_group() || !terms.names.empty() ? 1 : own.policy.max_unavailable;
  // A probe can fail on every pod at once, which must not leave them all unprotected.
  const bool frees_lagging = !exceeds_allowance();

  int64_t unsettled = 0;
  int64_t counted_as_healthy = 0;
  for (const AssistedSet* members : covered_) {
    terms.names.merge(all_pod_names(*members));
    const int64_t before = std::exchange(unsettled, unsettled + members->count_absent());
    for (const int ordinal : members->census.unavailable) {
      const Member& member = members->census.members.at(ordinal);
      const bool is_exempt = is_for_group() && !member.eviction.empty() && !listed.contains(member.key.name);
      const bool is_left_out = is_exempt || (member.is_lagging && frees_lagging);
      if (is_left_out) terms.names.erase(member.key.name);
      // A settled pod that the rollout is about to evict is not counted, or the guard would refuse that eviction.
      if (member.unavailable_reason.empty()) continue;
      ++unsettled;
      if (!is_left_out && !member.is_terminating && members->pod(member).ready) ++counted_as_healthy;
    }
    if (unsettled > before) terms.cause = members->first_wait_reason();
  }

  // Once the allowance is used up, every pod is required, so that a replacement frees nothing by turning ready. Until
  // then only the ready pods raise the minimum, since the PDB's own count already lacks the others.
  const std::string blocker = why_all_must_stay();
  if (!blocker.empty()) terms.cause = blocker;
  const bool requires_all = !blocker.empty() || unsettled >= allowance;
  const int64_t least = size - allowance;
  terms.min_available = static_cast<int>(std::min<int64_t>(
      requires_all ? std::max<int64_t>(std::ssize(terms.names), least) : least + counted_as_healthy, INT32_MAX));
  // The API server rejects a selector with an empty list of values.
  if (terms.names.empty()) terms.names = all_pod_names(*covered_.front());
  return terms;
}

bool DrainGuard::is_up_to_date(const Terms& wanted) const {
  const Field minimum = budget_->root()["spec"]["minAvailable"];
  return wanted.names == names_listed_by(budget_) && minimum.present() && minimum.json() == wanted.min_available;
}

void DrainGuard::reconcile(Plan& plan) const {
  const AssistedSet& own = group_.own();
  if (budget_ != nullptr && !own.census.by_other_budget.empty() &&
      std::ranges::count(budget_->owners, own.set.object.uid, &Owner::uid) > 0)
    plan.events.push_back({"DrainGuardRemoved", describe_other_budgets(own), true});
  if (!covered_.empty() && covered_.front() != &own) return;

  const bool has_strays = budget_ != nullptr && !stray_names(ref_, own.cache).empty();
  if (has_strays) plan.wake_at(own.now + stray_check_period);
  if (!covered_.empty()) return write(terms(), plan);
  if (budget_ != nullptr && !has_strays) plan.remove(ref_, *budget_);
}

void DrainGuard::write(const Terms& wanted, Plan& plan) const {
  std::vector<Owner> owners;
  for (const AssistedSet* members : covered_) {
    Owner& owner = owners.emplace_back(controller_reference(members->set.ref, members->set.object));
    owner.is_controller = owner.blocks_deletion = false;
    // The cache may not yet show that the StatefulSet is being deleted. Naming it as an owner again would then make
    // the garbage collector delete the guard of its orphaned pods.
    if (budget_ != nullptr && std::ranges::count(budget_->owners, owner.uid, &Owner::uid) == 0)
      plan.steps.push_back({{ApiRequest::Verb::get, members->set.ref, nullptr, owner.uid}});
  }
  plan.examined += wanted.names.size();
  Json object{{"metadata", {{"ownerReferences", to_json(owners)}}},
              {"spec",
               {{"selector", selector_of(wanted.names)},
                {"minAvailable", wanted.min_available},
                {"maxUnavailable", nullptr},
                {"unhealthyPodEvictionPolicy", "AlwaysAllow"}}}};
  object["metadata"]["annotations"][std::string(guard_cause_annotation)] =
      wanted.cause.empty() ? Json() : Json(wanted.cause);
  if (budget_ == nullptr) {
    object["metadata"].update(
        Json{{"namespace", ref_.key.ns}, {"name", ref_.key.name}, {"labels", {{guard_label, "true"}}}});
    Json whole = Json::object();
    whole.merge_patch(object);
    return plan.create(Kind::disruption_budget, std::move(whole), "Create");
  }
  if (budget_->owners != owners || !is_up_to_date(wanted) ||
      budget_->root()["metadata"]["annotations"][guard_cause_annotation].text() != wanted.cause)
    plan.patch(ref_, *budget_, std::move(object));
}

bool DrainGuard::needs_exemption() const {
  return covers_own_set() && is_for_group() && group_.own().count_unavailable() > 0 && budget_ != nullptr;
}

std::string DrainGuard::obstacle_to(const Member& member) const {
  if (!covers_own_set() || group_.own().context.only_observes) return "";
  const std::set<std::string> listed = names_listed_by(budget_);
  std::string wait = "the disruption budget " + ref_.key.name + " to be brought up to date";
  if (budget_ == nullptr || !listed.contains(member.key.name)) return wait;
  if (!needs_exemption()) return "";

  // An exemption bypasses the PDB. It is safe only if this StatefulSet is what has used up the PDB's allowance, and the
  // PDB's status shows no eviction that assist has not seen.
  const auto healthy = std::ranges::count_if(listed, [&](const std::string& name) {
    const Pod* pod = group_.own().cache.pod({ref_.key.ns, name});
    return pod != nullptr && pod->ready && !pod->deletion;
  });
  const Field root = budget_->root();
  const Field status = root["status"];
  const bool is_status_current =
      !status.present() || (status["observedGeneration"].integer() == root["metadata"]["generation"].integer() &&
                            status["currentHealthy"].count() == healthy && status["disruptedPods"].members().empty());
  const Terms wanted = terms();
  return is_status_current && is_up_to_date(wanted) && wanted.min_available >= std::ssize(listed) ? "" : wait;
}

void DrainGuard::exempt(const Member& member, Plan& plan) const {
  if (!needs_exemption()) return;
  std::set<std::string> names = names_listed_by(budget_);
  names.erase(member.key.name);
  if (!names.empty()) plan.patch(ref_, *budget_, {{"spec", {{"selector", selector_of(names)}}}});
}

void plan_drain_guard(const Group& group, Plan& plan) {
  DrainGuard(group).reconcile(plan);
}

}  // namespace rollcall::controllers::assist
