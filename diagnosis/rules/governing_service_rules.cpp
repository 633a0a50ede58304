// Mistakes in a workload's governing Service, under which its pods get their DNS names.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "diagnosis/mentions/mentions.hpp"
#include "diagnosis/rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

using enum Finding::Severity;

bool tells_role(const watch::Labels::Pair& label) {
  const std::string text = to_lower(label.first) + "=" + to_lower(label.second);
  return std::ranges::any_of(std::array{"role", "leader", "primary", "master", "active"},
                             [&](const char* word) { return text.find(word) != std::string::npos; });
}

/// Returns whether anything suggests that a StatefulSet's pods look each other up.
bool seeks_peers(const Snapshot& snapshot, const Ref& set, const std::string& service) {
  const auto names_service = [&](const Mention& mention) {
    return std::ranges::count(mention.labels, service) > 0 && (mention.labels.size() > 1 || service != set.key.name);
  };
  return snapshot.root(set)["spec"]["podManagementPolicy"].text() == "Parallel" ||
         std::ranges::any_of(mentions_of_workload(snapshot, set), names_service);
}

/// Returns whether the pods' configuration contains a name such as `db-0.SERVICE`.
bool names_members(const Snapshot& snapshot, const Ref& workload, const std::string& service) {
  return std::ranges::any_of(mentions_of_workload(snapshot, workload), [&](const Mention& mention) {
    return mention.labels.size() > 1 && mention.labels[1] == service &&
           (mention.labels[0].starts_with(workload.key.name + "-") || mention.labels[0].starts_with('$'));
  });
}

/// A Service that selects only the database's leader is valid, unless the other pods need names under it.
std::optional<Finding> check_leader_service(const SnapshotIndex& index, const Ref& workload, const Key& key,
                                            const watch::Service& service) {
  const bool needs_names = names_members(index.snapshot(), workload, key.name);
  const bool is_headless = service.type == watch::Service::Type::headless;
  if (service.selector.empty() && is_headless) {
    if (index.has_endpoints(key) || index.snapshot().hidden.contains(Kind::endpoint_slice)) return std::nullopt;
    return Finding{needs_names ? error : warning, "selector-misses",
                   fmt::format("it has no selector, so the pods of {} get no names, unless something else writes its "
                               "endpoints",
                               workload.to_string()),
                   "if something does, for example to select a database's leader, leave it as it is and add an empty "
                   "Endpoints object with the Service's name. If not, select by their labels: " +
                       index.labels_of(workload).to_string()};
  }
  if (!needs_names) return std::nullopt;
  return Finding{
      warning, "selector-misses",
      fmt::format("it seems to select only one pod, such as a leader, but the pods of {} use per-pod names under it",
                  workload.to_string()),
      std::string(fix_beside_leader_service)};
}

Finding missed_pods(const Ref& workload, const watch::Service& service, const watch::Labels& labels) {
  return {
      error, "selector-misses",
      fmt::format("its selector ({}) does not match the pods of {}", service.selector.to_string(),
                  workload.to_string()),
      fmt::format("select by their labels: {}{}", labels.to_string(),
                  may_select_at_run_time(service, labels) ? ". But if it picks a leader by a label that is set at run "
                                                            "time, leave it, and add this code to rollcall.dev/ignore"
                                                          : "")};
}

}  // namespace

bool is_leader_service(const watch::Service& service, const watch::Labels& labels) {
  if (service.type == watch::Service::Type::external_name) return false;
  if (service.selector.empty()) return true;
  const bool is_member = labels.find(watch::label::pod_name).has_value();
  bool picks_role = false;
  for (const watch::Labels::Pair& pair : service.selector.pairs()) {
    const auto own = labels.find(pair.first);
    if (own == pair.second) continue;
    // A role label is absent from a pod template, whereas a running replica may have it with another value.
    if (!tells_role(pair) || (own && !is_member)) return false;
    picks_role = true;
  }
  return picks_role;
}

Findings check_governing_service(const SnapshotIndex& index, const Ref& workload, const Field& name) {
  const Snapshot& snapshot = index.snapshot();
  const Ref ref{Kind::service, {workload.key.ns, name.string()}};
  if (snapshot.find(ref) == nullptr) {
    if (snapshot.hidden.contains(Kind::service)) return {};
    return {about(
        snapshot, workload, name.path(),
        {error, "missing-service",
         fmt::format("{} names no Service, so the pods get no names: there is no {}", name.path(), ref.to_string()),
         fix_for_missing_service(index, ref.key)})};
  }

  Findings findings;
  const auto add = [&](std::string_view path, Finding finding) {
    findings.push_back(about(snapshot, ref, path, std::move(finding)));
  };
  const watch::Service service = watch::service_from_json(*snapshot.find(ref));
  const watch::Labels labels = index.labels_of(workload);
  if (is_leader_service(service, labels)) {
    if (const auto finding = check_leader_service(index, workload, ref.key, service)) add("spec.selector", *finding);
    return findings;
  }
  if (service.type != watch::Service::Type::headless) {
    add("spec.clusterIP",
        {error, "not-headless",
         fmt::format("it governs {}, but is not headless, so its name does not list the pods", workload.to_string()),
         "set clusterIP: None, and give clients a second Service"});
  }
  if (!selects_pods_of(service, labels, workload.kind)) add("spec.selector", missed_pods(workload, service, labels));
  if (workload.kind == Kind::stateful_set && snapshot.root(workload)["spec"]["replicas"].count(1) > 1 &&
      !service.publish_not_ready && seeks_peers(snapshot, workload, ref.key.name)) {
    add("spec", {warning, "peers-unready",
                 fmt::format("the pods of {} cannot find each other before they are ready", workload.to_string()),
                 "if they must, set publishNotReadyAddresses: true here, and give clients a second Service"});
  }
  return findings;
}

std::string fix_for_missing_service(const SnapshotIndex& index, const Key& service) {
  if (const Key headless{service.ns, service.name + "-headless"};
      index.snapshot().objects.contains({Kind::service, headless}))
    return "did you mean " + headless.name + "?";
  if (const Dictionary& elsewhere = index.namespaces_of(service.name); !elsewhere.empty())
    return fmt::format("there is one in namespace {}; is the namespace wrong?", *elsewhere.rbegin());
  const std::string meant = index.nearest_service(service);
  return meant.empty() ? "create a Service of that name, with clusterIP: None and a selector for the pods"
                       : "did you mean " + meant + "?";
}

}  // namespace rollcall::diagnosis
