#include "controllers/assist/drain_guard.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "controllers/ownership.hpp"

namespace rollcall::controllers::assist {
namespace {

constexpr std::string_view guard_label = "rollcall.dev/drain-guard";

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

}  // namespace

bool is_drain_guard(const Meta& budget) {
  return budget.labels.find(guard_label) == "true";
}

std::vector<Key> sets_guarded_by(const Ref& budget, const Meta& meta) {
  std::vector<Key> sets;
  for (const Owner& owner : meta.owners) sets.push_back({budget.key.ns, owner.name});
  return sets;
}

bool is_leftover_guard(const Ref& budget, const ObjectCache& cache) {
  const Meta& meta = *cache.meta(budget);
  return is_drain_guard(meta) && std::ranges::none_of(sets_guarded_by(budget, meta), [&](const Key& key) {
           const Unstructured* set = cache.unstructured({Kind::stateful_set, key});
           if (set == nullptr) return false;
           const Policy policy(set->root());
           return asks_for_guard(*set, policy) && guard_name(key.name, policy) == budget.key.name;
         });
}

std::vector<Selector> selectors_of_other_budgets(const std::string& ns, const ObjectCache& cache) {
  std::vector<Selector> selectors;
  for (const Key& key : cache.all(Kind::disruption_budget, ns)) {
    const Unstructured& budget = *cache.unstructured({Kind::disruption_budget, key});
    // An absent selector matches no pod, and an empty one every pod.
    if (const Field selector = budget.root()["spec"]["selector"]; selector.present() && !is_drain_guard(budget))
      selectors.push_back(selector.selector());
  }
  return selectors;
}

DrainGuard::DrainGuard(const Group& group)
    : group_(group),
      ref_{Kind::disruption_budget, {group.own().set.ref.key.ns, guard_name(group.own().name(), group.own().policy)}},
      budget_(group.own().cache.unstructured(ref_)) {
  if (budget_ != nullptr && !is_drain_guard(*budget_)) budget_ = nullptr;
  for (const AssistedSet& members : group.sets) {
    // The API server refuses to evict a running pod that two PDBs select.
    if (!asks_for_guard(members.set.object, members.policy) || members.census.with_other_budget > 0) continue;
    covered_.push_back(&members);
    size_ += std::min(members.set.replicas, INT32_MAX - size_);
  }
  // No PDB is needed if all members may be down at once, as with a single replica.
  if (size_ <= (is_for_group() ? 1 : group.own().policy.max_unavailable)) covered_.clear();
}

bool DrainGuard::covers_own_set() const {
  return std::ranges::count(covered_, &group_.own()) > 0;
}

std::set<std::string> DrainGuard::listed_names() const {
  std::set<std::string> names;
  if (budget_ == nullptr) return names;
  for (const Field& term : budget_->root()["spec"]["selector"]["matchExpressions"].items()) {
    for (const Field& value : term["values"].items()) names.insert(value.string());
  }
  return names;
}

/// Whether more members are unavailable than a rollout would take down.
bool DrainGuard::exceeds_allowance() const {
  const auto sets_down =
      std::ranges::count_if(covered_, [](const AssistedSet* each) { return each->count_unavailable() > 0; });
  return sets_down > 1 || std::ranges::any_of(covered_, [](const AssistedSet* each) {
           return each->count_unavailable() > std::min(each->policy.max_unavailable, each->set.replicas);
         });
}

std::set<std::string> DrainGuard::names_to_list() const {
  const std::set<std::string> listed = listed_names();
  // Select every member then. Otherwise a probe that fails on all members would leave them all unprotected.
  const bool lists_all = exceeds_allowance();
  std::set<std::string> names;
  for (const AssistedSet* members : covered_) {
    for (const auto& [ordinal, member] : members->census.members) {
      // A member that the rollout is evicting stays selected or exempt, whichever it is now.
      if (lists_all ||
          (member.unavailable_reason.empty() && (member.eviction.empty() || listed.contains(member.key.name))))
        names.insert(member.key.name);
    }
  }
  // The API server rejects a selector with an empty list of values.
  if (names.empty()) names.insert(covered_.front()->set.pod_key(covered_.front()->set.start).name);
  return names;
}

int DrainGuard::min_available() const {
  const bool blocks_all_evictions =
      exceeds_allowance() || std::ranges::any_of(group_.sets, [&](const AssistedSet& each) {
        const bool is_covered = std::ranges::count(covered_, &each) > 0;
        return !each.census.surplus.empty() || (!is_covered && each.count_unavailable() > 0);
      });
  if (blocks_all_evictions) return size_;
  return size_ - (is_for_group() ? 1 : group_.own().policy.max_unavailable);
}

void DrainGuard::reconcile(Plan& plan) const {
  const AssistedSet& own = group_.own();
  if (budget_ != nullptr && own.census.with_other_budget > 0 &&
      std::ranges::count(budget_->owners, own.set.object.uid, &Owner::uid) > 0) {
    plan.events.push_back({"DrainGuardRemoved",
                           "another PodDisruptionBudget selects " + own.name() +
                               "'s pods, so the drain guard is removed and only that budget limits drains",
                           true});
  }
  if (covered_.empty() && budget_ != nullptr) plan.remove(ref_, *budget_);
  if (covered_.empty() || covered_.front() != &own) return;

  std::vector<Owner> owners;
  for (const AssistedSet* members : covered_) {
    Owner& owner = owners.emplace_back(controller_reference(members->set.ref, members->set.object));
    owner.is_controller = owner.blocks_deletion = false;
  }
  const std::set<std::string> names = names_to_list();
  plan.examined += names.size();
  Json object{{"metadata", {{"ownerReferences", to_json(owners)}}},
              {"spec",
               {{"selector", selector_of(names)},
                {"minAvailable", min_available()},
                {"maxUnavailable", nullptr},
                {"unhealthyPodEvictionPolicy", "AlwaysAllow"}}}};
  if (budget_ == nullptr) {
    object["metadata"].update(
        Json{{"namespace", ref_.key.ns}, {"name", ref_.key.name}, {"labels", {{guard_label, "true"}}}});
    Json whole = Json::object();
    whole.merge_patch(object);
    return plan.create(Kind::disruption_budget, std::move(whole), "Create");
  }
  const Field current_minimum = budget_->root()["spec"]["minAvailable"];
  if (budget_->owners != owners || names != listed_names() || !current_minimum.present() ||
      current_minimum.json() != min_available())
    plan.patch(ref_, *budget_, std::move(object));
}

bool DrainGuard::needs_exemption() const {
  return covers_own_set() && is_for_group() && group_.own().count_unavailable() > 0 && budget_ != nullptr;
}

std::string DrainGuard::obstacle_to(const Member& member) const {
  if (!covers_own_set() || group_.own().context.only_observes) return "";
  const std::set<std::string> listed = listed_names();
  std::string wait = "the disruption budget " + ref_.key.name + " to be brought up to date";
  if (budget_ == nullptr || !listed.contains(member.key.name)) return wait;
  if (!needs_exemption()) return "";

  // An exemption bypasses the PDB. It is safe only if this StatefulSet is what has used up the PDB's allowance, and the
  // PDB's status shows no eviction that assist has not seen.
  const Field root = budget_->root();
  const Field status = root["status"];
  const bool is_status_current =
      !status.present() ||
      (status["observedGeneration"].integer() == root["metadata"]["generation"].integer() &&
       status["currentHealthy"].count() == std::ssize(listed) && status["disruptedPods"].members().empty());
  return is_status_current && std::ssize(listed) < size_ && listed == names_to_list() ? "" : wait;
}

void DrainGuard::exempt(const Member& member, Plan& plan) const {
  if (!needs_exemption()) return;
  std::set<std::string> names = listed_names();
  names.erase(member.key.name);
  if (!names.empty()) plan.patch(ref_, *budget_, {{"spec", {{"selector", selector_of(names)}}}});
}

void plan_drain_guard(const Group& group, Plan& plan) {
  DrainGuard(group).reconcile(plan);
}

}  // namespace rollcall::controllers::assist
