#include "embedded/controllers/deployment/rollout.hpp"

namespace rollcall::embedded {
namespace {

using Set = Rollout::Set;

Json find_condition(const Field& status, std::string_view type) {
  for (const Field& condition : status["conditions"].items()) {
    if (condition["type"].text() == type) return condition.json();
  }
  return Json::object();
}

/// Returns the condition `old` unchanged, unless its status or reason differs or `renewed` is set.
Json revise(Json old, std::string_view type, std::string_view verdict, std::string_view reason, WallTime now,
            bool renewed = false) {
  if (old["status"] == verdict && old["reason"] == reason && !renewed) return old;
  const Json time = format_timestamp(now);
  return {{"type", type},
          {"status", verdict},
          {"reason", reason},
          {"lastUpdateTime", time},
          {"lastTransitionTime", old["status"] == verdict ? old["lastTransitionTime"] : time}};
}

bool has_progressed(const Field& before, const Field& after) {
  const auto rose = [&](std::string_view name) { return after[name].count() > before[name].count(); };
  const auto old_pods = [](const Field& status) {
    return status["replicas"].count() - status["updatedReplicas"].count();
  };
  return rose("updatedReplicas") || rose("readyReplicas") || rose("availableReplicas") ||
         old_pods(after) < old_pods(before);
}

Json progressing(const Rollout& rollout, const Field& after, WallTime now, Plan& plan) {
  const Field before = rollout.deployment.root()["status"];
  Json old = find_condition(before, "Progressing");
  const std::string_view reason = Field(old)["reason"].text();
  const auto say = [&](std::string_view verdict, std::string_view why, bool renewed = false) {
    return revise(old, "Progressing", verdict, why, now, renewed);
  };

  if (rollout.paused) return reason == "ProgressDeadlineExceeded" ? old : say("Unknown", "DeploymentPaused");
  // Once a rollout is done, pods that fail later do not undo that.
  const bool was_done =
      reason == "NewReplicaSetAvailable" && after["replicas"].count() == after["updatedReplicas"].count();
  if (rollout.is_complete() || was_done) return say("True", "NewReplicaSetAvailable");

  const bool edited = before["observedGeneration"].count() != after["observedGeneration"].count();
  const bool fresh = edited || has_progressed(before, after) ||
                     (reason != "ReplicaSetUpdated" && reason != "ProgressDeadlineExceeded");
  if (!fresh && reason == "ProgressDeadlineExceeded") return old;
  Json condition = say("True", "ReplicaSetUpdated", fresh);
  // The timestamp is truncated to whole seconds, so one second is added.
  const WallTime deadline = Field(condition)["lastUpdateTime"].time().value_or(now) +
                            1s * rollout.spec["progressDeadlineSeconds"].count(600) + 1s;
  if (now < deadline) {
    plan.wake_at(deadline);
    return condition;
  }
  plan.events.push_back(
      {"ProgressDeadlineExceeded",
       "Deployment " + rollout.deployment.root()["metadata"]["name"].string() + " has timed out progressing", true});
  return say("False", "ProgressDeadlineExceeded");
}

}  // namespace

Json status_of(const Rollout& rollout, WallTime now, Plan& plan) {
  const int available = rollout.total(&Set::available);
  Json status{{"observedGeneration", rollout.deployment.root()["metadata"]["generation"].count()},
              {"replicas", rollout.total(&Set::current)},
              {"updatedReplicas", rollout.new_set() != nullptr ? rollout.new_set()->current : 0},
              {"readyReplicas", rollout.total(&Set::ready)},
              {"availableReplicas", available},
              {"unavailableReplicas", std::max(0, rollout.total(&Set::replicas) - available)}};

  const bool enough = available >= rollout.replicas - rollout.max_unavailable;
  Json conditions = Json::array(
      {revise(find_condition(rollout.deployment.root()["status"], "Available"), "Available", enough ? "True" : "False",
              enough ? "MinimumReplicasAvailable" : "MinimumReplicasUnavailable", now),
       progressing(rollout, Field(status), now, plan)});
  status["conditions"] = std::move(conditions);
  return status;
}

}  // namespace rollcall::embedded
