#include "cli/rollout/rollout_status.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "controllers/assist/policy.hpp"
#include "controllers/leadership/namespace_leases.hpp"
#include "controllers/stateful_set/spec.hpp"
#include "controllers/stateful_set/termination.hpp"

namespace rollcall::commands {
namespace {

using RolloutState = controllers::assist::Progress::State;

constexpr std::string_view assist_to_report = "assist to report";

std::optional<bool> look_for_assist(ObjectAccess& access) {
  using controllers::NamespaceLeases;
  if (access.is_local()) return true;
  const watch::ApiResult lease = access.try_get(watch::Kind::lease, std::string(NamespaceLeases::lease_name));
  if (lease.not_found()) return false;
  if (!lease.object) return std::nullopt;
  const WallTime renewed = watch::Field(*lease.object)["spec"]["renewTime"].time().value_or(WallTime());
  return std::chrono::system_clock::now() - renewed < 2 * NamespaceLeases::timing.retry_period;
}

/// Counts the members. Returns what the first one that is not ready is waiting for, or "".
std::string count_members(const watch::Field& set, const std::map<std::string, watch::Pod>& pods,
                          RolloutStatus& status) {
  std::string trouble;
  const int64_t start = set["spec"]["ordinals"]["start"].count();
  // Going one ordinal past the number of pods is enough to find a missing one.
  for (int64_t i = 0; i < std::min<int64_t>(status.replicas, std::ssize(pods) + 1); ++i) {
    const std::string name = fmt::format("{}-{}", set["metadata"]["name"].text(), start + i);
    const auto pod = pods.find(name);
    const bool exists = pod != pods.end() && !pod->second.deletion;
    if (exists && controllers::revision_of(pod->second) == set["status"]["updateRevision"].text()) ++status.updated;
    if (exists && pod->second.ready) {
      ++status.ready;
    } else if (trouble.empty() && !exists && pod != pods.end()) {
      trouble = controllers::describe_termination(name, pod->second, std::chrono::system_clock::now());
    } else if (trouble.empty()) {
      trouble = name + (exists ? " to be ready" : " to be created");
    }
  }
  return trouble;
}

std::string_view state_name(const std::optional<RolloutState>& state) {
  return state ? controllers::assist::Progress{*state}.state_name() : "unknown";
}

}  // namespace

RolloutStatus RolloutStatus::read(ObjectAccess& access, const watch::Field& set) {
  RolloutStatus status{.replicas = set["spec"]["replicas"].count(1), .is_assist_running = look_for_assist(access)};
  status.is_paused_by_user = controllers::assist::Policy(set).is_paused;
  if (set["status"]["observedGeneration"].integer() != set["metadata"]["generation"].integer()) {
    count_members(set, access.pods_of(set), status);
    status.updated = 0;
    status.waiting_for = "the StatefulSet controller to see the change";
    return status;
  }
  const watch::Json revision =
      access.get(watch::Kind::controller_revision, set["status"]["updateRevision"].string(), {});
  const std::string trouble = count_members(set, access.pods_of(set), status);
  const auto progress = controllers::assist::Progress::read(set, watch::Field(revision));
  if (!progress) {
    status.waiting_for = assist_to_report;
    return status;
  }

  status.state = progress->state;
  status.budget_note = progress->budget_note;
  status.label_note = progress->label_note;
  status.waiting_for = progress->waiting_for;
  // Assist's report may be old, and it stays `complete` even if a member fails afterwards.
  const bool is_behind = progress->state == RolloutState::complete && status.updated < status.replicas;
  if (progress->state == RolloutState::complete && !progress->waiting_for.empty()) status.state = RolloutState::rolling;
  if (progress->waiting_for.empty() && (!trouble.empty() || is_behind)) {
    status.state = RolloutState::rolling;
    status.waiting_for = trouble.empty() ? std::string(assist_to_report) : trouble;
  }
  return status;
}

std::string RolloutStatus::to_line() const {
  std::string line = fmt::format("{}: {} of {} updated", state_name(state), updated, replicas);
  if (!waiting_for.empty()) line += "; waiting for " + waiting_for;
  if (is_paused_by_user && state != RolloutState::paused && state != RolloutState::complete)
    line += "; it is paused, so no further pod will be replaced";
  if (!budget_note.empty()) line += "; " + budget_note;
  if (is_assist_running == false) line += "; no assist seems to be running for this namespace";
  if (!is_assist_running && waiting_for == assist_to_report)
    line += "; if this lasts, no assist runs for this namespace";
  return line;
}

watch::Json RolloutStatus::to_json() const {
  const char* assist = "unknown";
  if (is_assist_running) assist = *is_assist_running ? "running" : "absent";
  watch::Json json{{"state", state_name(state)}, {"replicas", replicas}, {"updated", updated}, {"ready", ready},
                   {"waitingFor", waiting_for},  {"assist", assist}};
  if (!budget_note.empty()) json["budget"] = budget_note;
  if (!label_note.empty()) json["leaderLabel"] = label_note;
  return json;
}

}  // namespace rollcall::commands
