#include "controllers/assist/rollout.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "controllers/assist/drain_guard.hpp"
#include "controllers/assist/healing.hpp"
#include "controllers/assist/probes.hpp"
#include "controllers/assist/report.hpp"
#include "controllers/assist/steps.hpp"
#include "controllers/assist/turns.hpp"

namespace rollcall::controllers::assist {
namespace {

constexpr Duration retry_time = 2s;
/// The disruption controller needs a moment after each change to the drain guard, the PDB that assist maintains.
/// Refused evictions during that time are expected, so they are retried quickly and not reported.
constexpr Duration guard_retry_time = 200ms;
constexpr Duration guard_lag = 5s;
/// A successful `before-evict` call is valid only this long, since a PDB may delay the eviction indefinitely.
constexpr Duration hook_lifetime = 10s;
/// Before an eviction, up to this many members are probed again. For the others, the last result is used.
constexpr size_t max_peers_to_confirm = 16;
constexpr int too_many_requests = 429;

/// One pass over one StatefulSet's rollout.
class Rollout {
 public:
  Rollout(const Group& group, const GoodRevisions& good, Plan& plan)
      : group_(group),
        members_(group.own()),
        policy_(members_.policy),
        good_(good),
        guard_(group),
        plan_(plan),
        updated_(members_.set.replicas - members_.count_outdated()) {}

  /// Replaces members that are stuck on a bad revision. It does not wait for a leader or call the hook, because a
  /// broken member cannot be expected to answer.
  void heal() {
    const Healing healing(members_, good_, plan_);
    // A terminating pod may be on a dead node, so the report names that pod instead.
    if (!is_stopped() && members_.first_terminating() == nullptr) note_wait(healing.waiting_for);
    for (const Member* member : healing.to_replace) {
      if (is_stopped() || (is_paused() && !good_.includes_newest)) return;
      ++updated_;
      if (may_retry(*member)) evict(*member);
    }
  }

  void advance() {
    const int allowance = policy_.max_unavailable - members_.count_unavailable();
    if (is_paused() || members_.count_outdated() == 0) return;
    if (const auto hold = find_blocker(group_)) return wait_for_blocker(*hold, allowance > 0);

    // In a group each eviction changes the PDB, so a pass plans only one.
    int left = std::min(allowance, guard_.covers_own_set() && guard_.is_for_group() ? 1 : allowance);
    const std::set<int>& candidates =
        are_followers_done() ? members_.census.outdated_leaders : members_.census.outdated_others;
    for (auto next = candidates.rbegin(); next != candidates.rend() && left > 0 && !is_paused() && !plan_.is_full();
         ++next) {
      const Member& member = members_.census.members.at(*next);
      if (!member.is_available()) continue;
      replace_healthy(member);
      ++updated_;
      --left;
    }
  }

  Findings findings() const { return {waiting_for_, is_queued_, is_paused() ? std::optional(updated_) : std::nullopt}; }

 private:
  /// Whether the user has forbidden all evictions. is_paused() also covers a rollout that has reached `pause-after`.
  bool is_stopped() const { return policy_.is_paused || policy_.pause_after == 0; }
  /// A rollback to the last good revision needs no canary, so only `paused` or `pause-after: "0"` stops it.
  bool is_paused() const {
    const bool is_rollback = good_.last == members_.newest_revision_ref.key.name;
    return is_stopped() || (!is_rollback && policy_.pause_after && updated_ >= *policy_.pause_after);
  }
  void note_wait(const std::string& reason) {
    if (waiting_for_.empty()) waiting_for_ = reason;
  }

  /// `would_go_on` says that `max-unavailable` would allow an eviction. A missing leader is reported only then, because
  /// an election is expected while a member is down.
  void wait_for_blocker(const Blocker& hold, bool would_go_on) {
    is_queued_ = hold.cause == Blocker::Cause::queue;
    if (hold.cause != Blocker::Cause::no_leader || would_go_on) note_wait(hold.reason);
    if (hold.cause == Blocker::Cause::no_leader && would_go_on)
      plan_.events.push_back({"NoLeader", members_.name() + "'s rollout is waiting for " + hold.reason, true});
  }

  bool are_followers_done() const {
    const Census& census = members_.census;
    return census.outdated_others.empty() && members_.count_absent() == 0 &&
           std::ranges::all_of(census.unavailable,
                               [&](int ordinal) { return census.members.at(ordinal).role == Member::Role::leader; });
  }

  void replace_healthy(const Member& member) {
    if (member.role == Member::Role::unknown) return note_wait(members_.why_role_is_unknown(member));
    if (const std::string obstacle = guard_.obstacle_to(member); !obstacle.empty()) return note_wait(obstacle);
    if (!may_retry(member) || !has_passed_hook(member)) return;
    confirm_probes(member);
    guard_.exempt(member, plan_);
    evict(member);
  }

  bool may_retry(const Member& member) {
    const auto& refusal = members_.history(member).refusal;
    if (!refusal) return true;
    const bool is_budget = refusal->code == too_many_requests;
    // A refusal is expected while the disruption controller catches up with the drain guard.
    const bool is_usual = is_budget && guard_.covers_own_set() && refusal->when - refusal->since < guard_lag;
    if (is_usual) {
      note_wait("the eviction of " + member.key.name);
    } else {
      note_wait(fmt::format("{} to allow the eviction of {}: {}", is_budget ? "a disruption budget" : "the API server",
                            member.key.name, refusal->message));
      plan_.events.push_back({"EvictionRefused", member.key.name + ": " + refusal->message, true});
    }
    return is_past(refusal->when + (is_usual ? guard_retry_time : retry_time));
  }

  /// If the hook has not succeeded lately, this plans to call it. The eviction is left to a later pass, which sees
  /// whatever happened while the hook ran.
  bool has_passed_hook(const Member& member) {
    if (!policy_.before_evict) return true;
    const History::Response* last =
        members_.history(member).response(Call::Purpose::before_evict, *policy_.before_evict);
    const bool has_passed = last != nullptr && last->outcome.verdict == CallOutcome::Verdict::yes;
    if (has_passed && members_.now < last->when + hook_lifetime) return true;
    note_wait(member.key.name + " to pass before-evict" +
              (last != nullptr && !has_passed ? " (" + last->outcome.detail + ")" : ""));
    if (last != nullptr && !is_past(last->when + retry_time)) return false;
    confirm_set();
    confirm_role(member);
    call(members_, member, Call::Purpose::before_evict, *policy_.before_evict, std::nullopt);
    return false;
  }

  /// Plans to repeat the probes, whose last results may predate a scale-down or a change of leader.
  void confirm_probes(const Member& member) {
    for (const AssistedSet& set : group_.sets) {
      if (!set.policy.settled_probe || !set.policy.rolls) continue;
      for (auto next = set.census.members.begin();
           next != set.census.members.end() && confirmed_peers_ < max_peers_to_confirm; ++next) {
        if (!next->second.is_available()) continue;
        ++confirmed_peers_;
        call(set, next->second, Call::Purpose::settled_probe, *set.policy.settled_probe, CallOutcome::Verdict::yes);
      }
    }
    // Further evictions in this pass rely on the same probes, so they must not plan them again.
    confirmed_peers_ = max_peers_to_confirm;
    confirm_role(member);
  }

  void confirm_role(const Member& member) {
    if (policy_.leader_probe && member.role == Member::Role::follower)
      call(members_, member, Call::Purpose::leader_probe, *policy_.leader_probe, CallOutcome::Verdict::no);
  }

  /// Plans to check that the StatefulSet is unchanged, since the cache may not yet show a pause or a new template.
  void confirm_set() {
    if (!std::exchange(has_confirmed_set_, true)) plan_.confirm(members_.set.ref, members_.set.object);
  }

  void call(const AssistedSet& set, const Member& member, Call::Purpose purpose, const PodUrl& url,
            std::optional<CallOutcome::Verdict> expected) {
    const Pod& pod = set.pod(member);
    plan_call(member.key, pod, call_to(member.key, pod, purpose, url, set.context), plan_, expected);
  }

  void evict(const Member& member) {
    note_wait("the eviction of " + member.key.name);
    confirm_set();
    plan_eviction(member.key, members_.pod(member), plan_);
  }

  /// Returns whether `time` has come. If it has not, this also schedules another pass for that time.
  bool is_past(WallTime time) {
    if (members_.now < time) plan_.wake_at(time);
    return members_.now >= time;
  }

  const Group& group_;
  const AssistedSet& members_;
  const Policy& policy_;
  const GoodRevisions& good_;
  const DrainGuard guard_;
  Plan& plan_;
  /// The members on the newest revision, including those that will be recreated on it.
  int updated_;
  std::string waiting_for_;
  bool is_queued_ = false;
  bool has_confirmed_set_ = false;
  size_t confirmed_peers_ = 0;
};

}  // namespace

void plan_rollout(const Group& group, Plan& plan) {
  const AssistedSet& members = group.own();
  for (const FieldError& problem : members.policy.problems)
    plan.events.push_back({"InvalidAnnotation", problem.what(), true});
  plan.condition = members.policy.problems.empty() ? "rolling" : "invalid";
  if (!members.policy.problems.empty() || members.newest_revision == nullptr) return;
  const GoodRevisions good(members, plan);
  // If a revision has just been marked as good, the rest waits for a pass that sees the mark. A dry run never writes
  // the mark, so it does not wait.
  if (!plan.steps.empty() && !members.context.only_observes) return;

  Rollout rollout(group, good, plan);
  // Under OrderedReady a broken member also blocks scaling, so healing does not wait for scaling to finish.
  rollout.heal();
  if (members.obstacle().empty()) rollout.advance();
  report(members, rollout.findings(), plan);
}

}  // namespace rollcall::controllers::assist
