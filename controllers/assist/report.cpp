#include "controllers/assist/report.hpp"

#include <fmt/format.h>

#include "controllers/assist/drain_guard.hpp"
#include "controllers/assist/progress.hpp"

namespace rollcall::controllers::assist {
namespace {

/// This equals a Deployment's default progress deadline.
constexpr Duration stall_time = 10min;

Progress next_progress(const AssistedSet& members, const Findings& findings, const std::optional<Progress>& before,
                       Plan& plan) {
  using enum Progress::State;
  const int outdated = members.count_outdated();
  // A completed rollout stays complete if a member fails later. The reason is still recorded, for `rollcall rollout
  // status`.
  if (before && before->state == complete && outdated == 0)
    return {complete, before->updated, members.first_wait_reason(), before->since};

  const int updated = members.census.updated;
  Progress progress{rolling, updated, findings.waiting_for.empty() ? members.first_wait_reason() : findings.waiting_for,
                    before && before->updated == updated ? before->since : members.now};
  if (findings.paused_at) progress.paused_at = before && before->paused_at ? before->paused_at : findings.paused_at;
  if (progress.waiting_for.empty()) {
    progress.state = outdated == 0 ? complete : paused;
    return progress;
  }
  if (before && before->state == paused) progress.since = members.now;
  const NameLifetimes& lifetimes = members.context.lifetimes;
  const WallTime deadline =
      progress.since + stall_time + members.set.min_ready + std::max(lifetimes.address, lifetimes.denial);
  if (members.now < deadline) {
    plan.wake_at(deadline);
  } else if (!findings.is_queued) {
    progress.state = stalled;
  }
  return progress;
}

}  // namespace

void report(const AssistedSet& members, const Findings& findings, Plan& plan) {
  using enum Progress::State;
  const Field set = members.set.object.root();
  const Field revision = members.newest_revision->root();
  const std::optional<Progress> before = Progress::read(set, revision);
  Progress progress = next_progress(members, findings, before, plan);
  if (const Census& census = members.census; !census.mislabelled.empty())
    progress.label_note = census.members.at(*census.mislabelled.begin()).label_problem;
  if (members.policy.keeps_drain_guard) progress.budget_note = describe_other_budgets(members);
  if (!progress.budget_note.empty() && (!before || before->budget_note != progress.budget_note))
    plan.events.push_back({"NoDrainGuard", progress.budget_note});
  plan.condition = progress.state_name();

  const std::string count = fmt::format("{} of {} members are on {}", progress.updated, members.set.replicas,
                                        members.newest_revision_ref.key.name);
  const bool has_changed = !before || before->state != progress.state;
  if (has_changed && progress.state == complete) plan.events.push_back({"RolloutComplete", count});
  if (has_changed && progress.state == paused) plan.events.push_back({"RolloutPaused", count});
  if (progress.state == stalled)
    plan.events.push_back({"RolloutStalled", count + ", and it is waiting for " + progress.waiting_for, true});
  if (before && progress.updated > before->updated && progress.updated > progress.paused_at.value_or(INT32_MAX)) {
    plan.events.push_back(
        {"PauseOverrun",
         count +
             " although the rollout is paused: a member that is drained or deleted comes back on the newest revision",
         true});
  }

  const std::string text = progress.to_annotation(set);
  if (text == revision["metadata"]["annotations"][Progress::annotation].text()) return;
  plan.patch(members.newest_revision_ref, *members.newest_revision,
             {{"metadata", {{"annotations", {{Progress::annotation, text}}}}}});
  plan.steps.back().regardless = true;
}

}  // namespace rollcall::controllers::assist
