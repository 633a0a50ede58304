#include "controllers/assist/assisted_set.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "controllers/assist/drain_guard.hpp"
#include "controllers/assist/leader_label.hpp"
#include "controllers/stateful_set/termination.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::controllers::assist {
namespace {

/// The DNS servers have their own watches, which may lag a little behind assist's.
constexpr Duration watch_lag = 1s;
/// The drain guard stops protecting a lagging pod, so one failed probe is not enough to call it that.
constexpr Duration failing_before_lagging = 5s;

}  // namespace

AssistedSet::AssistedSet(const Ref& ref, const Context& assist_context, Census& kept, const ObjectCache& observed,
                         WallTime time)
    : set(ref, *observed.unstructured(ref)),
      policy(set.object.root()),
      context(assist_context),
      census(kept),
      cache(observed),
      now(time),
      newest_revision_ref{Kind::controller_revision, {ref.key.ns, set.status["updateRevision"].string()}} {
  if (set.status["observedGeneration"].integer() == set.object.root()["metadata"]["generation"].integer())
    newest_revision = cache.unstructured(newest_revision_ref);
}

void AssistedSet::recount(const std::set<Ref>& changed, const std::vector<OtherBudget>& other_budgets, Plan& plan) {
  const Field metadata = set.object.root()["metadata"];
  Census::Basis basis{
      set.object.uid, metadata["generation"].integer(), {}, newest_revision_ref.key.name, context.lifetimes,
      other_budgets};
  for (const auto& [key, value] : metadata["annotations"].members()) {
    if (key.starts_with(prefix) && value.is_text()) basis.annotations.emplace_back(key, value.text());
  }

  std::set<int> ordinals = census.unavailable;
  const auto add = [&](const Key& key) {
    if (const auto ordinal = watch::Ordinal::of(key.name); ordinal && ordinal->set == name())
      ordinals.insert(ordinal->number);
  };
  if (census.basis != basis) {
    census = {std::move(basis)};
    std::ranges::for_each(cache.owned(Kind::pod, set.ref.key.ns, set.object.uid), add);
  }
  for (const Ref& ref : changed) {
    if (ref.kind == Kind::pod) add(ref.key);
  }
  for (const int ordinal : ordinals) recount(ordinal, plan);
  plan.examined += ordinals.size();
  if (const Pod* last = census.surplus.empty() ? nullptr : cache.pod(set.pod_key(*census.surplus.rbegin()));
      last != nullptr && last->deletion && now < termination_overdue_at(*last))
    plan.wake_at(termination_overdue_at(*last));
}

void AssistedSet::recount(int ordinal, Plan& plan) {
  census.remove(ordinal);
  const Key key = set.pod_key(ordinal);
  const Pod* found = cache.pod(key);
  if (found == nullptr || !found->is_controlled_by(set.object.uid)) return;
  if (set.in_range(ordinal)) {
    census.add(ordinal, inspect(key, *found, plan));
  } else {
    census.surplus.insert(ordinal);
  }
}

Member AssistedSet::inspect(const Key& key, const Pod& pod, Plan& plan) const {
  Member member{key, std::string(revision_of(pod)), pod.deletion.has_value()};
  for (const OtherBudget& budget : census.basis.other_budgets) {
    if (budget.selector.matches(pod.labels)) member.other_budget = budget.name;
  }
  if (member.is_terminating) {
    member.unavailable_reason = describe_termination(key.name, pod, now);
    if (const WallTime overdue = termination_overdue_at(pod); now < overdue) plan.wake_at(overdue);
    return member;
  }

  const bool is_ready = pod.ready && pod.phase == Pod::Phase::running;
  member.unavailable_reason = is_ready ? why_not_settled(member, plan) : key.name + " to be ready";
  member.is_lagging = is_ready && is_lagging(member, plan);
  member.role = role_of(member);
  member.label_problem = why_label_is_wrong(key, policy, cache);
  if (const History& past = history(member); now < past.eviction_pending_until) {
    plan.wake_at(past.eviction_pending_until);
    member.eviction = "the eviction of " + key.name + (past.refusal ? ", which failed: " + past.refusal->message : "");
    return member;
  }
  member.is_outdated = member.revision != newest_revision_ref.key.name;
  member.is_ready = is_ready;
  member.has_stayed_ready = is_ready && is_available(pod, set.min_ready, now, plan);
  return member;
}

std::string AssistedSet::why_not_settled(const Member& member, Plan& plan) const {
  const std::string& pod_name = member.key.name;
  const History& past = history(member);
  if (!is_available(pod(member), set.min_ready, now, plan)) return pod_name + " to be ready for minReadySeconds";
  const WallTime caches_expire_at = watch_lag + std::max(past.addresses_since + context.lifetimes.address,
                                                         past.readiness_since + context.lifetimes.denial);
  if (now < caches_expire_at) {
    plan.wake_at(caches_expire_at);
    return fmt::format("the TTL of {}'s name, until {}", pod_name, format_timestamp(caches_expire_at));
  }
  if (!policy.settled_probe) return "";
  const History::Response* response = past.response(Call::Purpose::settled_probe, *policy.settled_probe);
  if (response == nullptr) return pod_name + " to pass settled-probe";
  if (response->outcome.verdict == CallOutcome::Verdict::yes) return "";
  return fmt::format("{} to pass settled-probe ({})", pod_name, response->outcome.detail);
}

bool AssistedSet::is_lagging(const Member& member, Plan& plan) const {
  const auto& probe = policy.settled_probe;
  const History::Response* response = probe ? history(member).response(Call::Purpose::settled_probe, *probe) : nullptr;
  if (response == nullptr || response->outcome.verdict == CallOutcome::Verdict::yes) return false;
  const WallTime due = response->since + failing_before_lagging;
  if (now < due) plan.wake_at(due);
  return now >= due;
}

Member::Role AssistedSet::role_of(const Member& member) const {
  using enum Member::Role;
  if (policy.update_last && policy.update_last->matches(pod(member).labels)) return leader;
  if (!policy.leader_probe || !pod(member).ready) return follower;
  const History::Response* response = history(member).response(Call::Purpose::leader_probe, *policy.leader_probe);
  if (response == nullptr || response->outcome.verdict == CallOutcome::Verdict::unknown) return unknown;
  return response->outcome.verdict == CallOutcome::Verdict::yes ? leader : follower;
}

std::string AssistedSet::why_role_is_unknown(const Member& member) const {
  const auto& probe = policy.leader_probe;
  const History::Response* response = probe ? history(member).response(Call::Purpose::leader_probe, *probe) : nullptr;
  return member.key.name + " to answer leader-probe" +
         (response != nullptr ? " (" + response->outcome.detail + ")" : "");
}

int64_t AssistedSet::first_absent() const {
  const auto run = census.present.find(int64_t{set.start});
  return run == census.present.end() ? set.start : boost::icl::last_next(*run);
}

const Member* AssistedSet::first_terminating() const {
  for (const int ordinal : census.unavailable) {
    if (const Member& member = census.members.at(ordinal); member.is_terminating) return &member;
  }
  return nullptr;
}

std::string AssistedSet::obstacle() const {
  if (newest_revision == nullptr) return fmt::format("the StatefulSet controller to see the change to {}", name());
  if (census.surplus.empty()) return "";
  // Under OrderedReady the highest ordinal is removed first, and holds up the others.
  const Key key = set.pod_key(*census.surplus.rbegin());
  const Pod& last = *cache.pod(key);
  return last.deletion && now >= termination_overdue_at(last) ? describe_termination(key.name, last, now)
                                                              : key.name + " to be scaled away";
}

std::string AssistedSet::first_wait_reason() const {
  if (std::string whole = obstacle(); !whole.empty()) return whole;
  // Unavailable members are reported first, because under OrderedReady they are why others are not created.
  if (!census.unavailable.empty()) {
    // A terminating pod may be on a dead node, which needs a person, so it is reported before the others.
    const Member* terminating = first_terminating();
    const Member& member = terminating != nullptr ? *terminating : census.members.at(*census.unavailable.rbegin());
    return member.eviction.empty() ? member.unavailable_reason : member.eviction;
  }
  return count_absent() > 0 ? set.pod_key(first_absent()).name + " to be created" : "";
}

Group::Group(const Ref& ref, const Context& context, Censuses& censuses, const std::set<Ref>& changed,
             const ObjectCache& cache, WallTime now, Plan& plan) {
  const std::vector<Key> keys = group_of(ref, cache);
  // Changes to a StatefulSet are not reported while it is outside the group, so its census would go stale.
  std::erase_if(censuses, [&](const auto& entry) { return !std::ranges::binary_search(keys, entry.first); });
  const std::vector<OtherBudget> other_budgets = other_budgets_in(ref.key.ns, cache);
  for (const Key& key : keys) {
    if (key == ref.key) own_index = sets.size();
    sets.emplace_back(Ref{Kind::stateful_set, key}, context, censuses[key], cache, now)
        .recount(changed, other_budgets, plan);
  }
}

}  // namespace rollcall::controllers::assist
