// Problems in the run-time state of pods.
#include <fmt/format.h>

#include "controllers/stateful_set/spec.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/snapshot/numbered_pods.hpp"
#include "embedded/api/indexed_job.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

using enum Finding::Severity;

/// Returns the labels that a pod shares with the workload's other pods, in every revision.
watch::Labels lasting_labels(const watch::Pod& pod) {
  watch::Labels labels;
  for (const auto& [key, value] : pod.labels.pairs()) {
    if (key != watch::label::pod_name && key != watch::label::pod_index && key != controllers::revision_label &&
        key != "pod-template-hash" && key != watch::label::job_index && key != watch::label::job_uid &&
        key != watch::label::legacy_job_uid)
      labels.add(key, value);
  }
  return labels;
}

/// The built-in controller waits for a pod to be ready before it replaces it, even after the template has been
/// reverted.
bool is_on_abandoned_revision(const Snapshot& snapshot, const Ref& ref, const watch::Pod& pod) {
  const watch::Owner* owner = pod.controller();
  const watch::PackedDocument* set = owner != nullptr && owner->is(Kind::stateful_set)
                                         ? snapshot.find({Kind::stateful_set, {ref.key.ns, owner->name}})
                                         : nullptr;
  if (set == nullptr || Field(*set)["spec"]["updateStrategy"]["type"].text() == "OnDelete") return false;
  const Field status = Field(*set)["status"];
  const std::string_view revision = controllers::revision_of(pod);
  return status["updateRevision"].present() && revision != status["updateRevision"].text() &&
         revision != status["currentRevision"].text();
}

/// Whether the Service selects the pods that the pod's workload creates now.
bool selects_siblings(const Snapshot& snapshot, const Ref& ref, const watch::Pod& pod, const watch::Service& service) {
  const auto set = NumberedPods::named(snapshot, {ref.key.ns, pod.hostname}, pod.subdomain);
  if (!set) return false;
  const Field root = snapshot.root(set->workload);
  return watch::selects(service, set->workload.kind == Kind::job
                                     ? embedded::labels_of_job_pods(root)
                                     : root["spec"]["template"]["metadata"]["labels"].labels());
}

std::optional<Finding> check_state(const Snapshot& snapshot, const Ref& ref, const watch::Pod& pod) {
  const std::string where = fmt::format("-n {} {}", ref.key.ns, ref.key.name);
  const auto say = [&](std::string_view code, std::string cause, std::string fix) {
    return about(snapshot, ref, "", {error, code, std::move(cause), std::move(fix)});
  };
  if (pod.deletion && snapshot.now > *pod.deletion + 5s) {
    return say("stuck-terminating",
               "it is stuck terminating past its grace period, as on a lost node, and blocks its ordinal",
               "first make sure that its node is off: if the pod still runs, a force delete gives two pods one "
               "identity, which can corrupt "
               "data. Only then: kubectl delete pod --force " +
                   where);
  }
  if (pod.deletion) return say("terminating", "it is terminating", "wait for its replacement");
  if (pod.has_finished()) return say("finished", "it has ended", "see why with: kubectl describe pod " + where);
  if (!pod.ready && is_on_abandoned_revision(snapshot, ref, pod)) {
    return say("stuck-on-old-revision",
               "it is not ready, and runs a revision that its StatefulSet no longer uses. The StatefulSet waits for "
               "it, and will not replace it",
               "kubectl delete pod " + where);
  }
  if (pod.addresses.empty())
    return say("no-address", "it is not ready, and has no address yet",
               "see what it waits for with: kubectl describe pod " + where);
  if (pod.ready) return std::nullopt;
  return say("not-ready", "it is not ready",
             "see why with: kubectl describe pod " + where +
                 ". If peers must find it before then, set publishNotReadyAddresses on the Service");
}

}  // namespace

std::optional<Finding> check_pod(const Snapshot& snapshot, const Ref& pod, const Key& service) {
  return check_pod(snapshot, pod, watch::pod_from_json(snapshot.root(pod)), service);
}

std::optional<Finding> check_pod(const Snapshot& snapshot, const Ref& ref, const watch::Pod& pod,
                                 const Key& service_key) {
  if (pod.subdomain != service_key.name || pod.hostname.empty()) {
    const bool of_set = pod.controller() != nullptr && pod.controller()->is(Kind::stateful_set);
    return about(
        snapshot, ref, "spec.subdomain",
        {error, "wrong-subdomain",
         fmt::format(R"(its hostname is "{}" and its subdomain "{}", so it has no name under {})", pod.hostname,
                     pod.subdomain, service_key.name),
         fmt::format("a pod is named under its subdomain only: ask there, or {} to {}",
                     of_set ? "set its StatefulSet's serviceName" : "set hostname, and subdomain", service_key.name)});
  }
  if (const watch::PackedDocument* object = snapshot.find({Kind::service, service_key})) {
    const watch::Service service = watch::service_from_json(*object);
    if (is_leader_service(service, pod.labels)) {
      return about(snapshot, {Kind::service, service_key}, "spec.selector",
                   {error, "selector-misses",
                    fmt::format("it does not select {}, and seems meant to select only one pod, such as a leader",
                                ref.to_string()),
                    std::string(fix_beside_leader_service)});
    }
    if (!watch::selects(service, pod.labels) && selects_siblings(snapshot, ref, pod, service)) {
      return about(snapshot, ref, "metadata.labels",
                   {error, "selector-misses",
                    fmt::format("its labels differ from its template's, so the selector of Service {} ({}) misses it",
                                service_key.to_string(), service.selector.to_string()),
                    "restore its labels, or delete it so that it is replaced"});
    }
    if (!watch::selects(service, pod.labels)) {
      return about(snapshot, {Kind::service, service_key}, "spec.selector",
                   {error, "selector-misses",
                    fmt::format("its selector ({}) does not match {}", service.selector.to_string(), ref.to_string()),
                    "select by the labels of the pod's template: " + lasting_labels(pod).to_string()});
    }
    const watch::PodEndpoint endpoint = watch::endpoint_of(pod, service, service_key.name);
    if (endpoint.ready && !endpoint.addresses.empty() && !pod.deletion) return std::nullopt;
  }
  return check_state(snapshot, ref, pod);
}

std::optional<Finding> check_health(const Snapshot& snapshot, const Ref& ref, const watch::Pod& pod) {
  std::optional<Finding> finding = check_state(snapshot, ref, pod);
  if (!finding) return std::nullopt;
  finding->severity = warning;
  if (finding->code == "not-ready") {
    finding->cause += "; its name answers only because the Service publishes unready addresses";
    finding->fix = fmt::format("see why with: kubectl describe pod -n {} {}", ref.key.ns, ref.key.name);
  }
  return finding;
}

Finding explain_absent_index(const Snapshot& snapshot, const Ref& job, int index) {
  const Field spec = snapshot.root(job)["spec"];
  const int completions = spec["completions"].count(1);
  if (index >= completions) {
    return about(
        snapshot, job, "spec.completions",
        {error, "outside-range", fmt::format("index {} is outside the range of its {} completions", index, completions),
         "ask for a lower index, or raise completions and parallelism"});
  }
  if (spec["suspend"].flag())
    return about(snapshot, job, "spec.suspend",
                 {error, "not-created", "it is suspended, so it has no pods", "resume it"});
  if (embedded::ranks_at_once(spec) < completions) {
    return about(snapshot, job, "spec.parallelism",
                 {error, "waiting-in-order",
                  fmt::format("it runs only {} of its {} pods at a time, and index {} is not among them",
                              embedded::ranks_at_once(spec), completions, index),
                  "if the pods need each other, make parallelism equal to completions"});
  }
  return about(snapshot, job, "",
               {error, "not-created", fmt::format("it has no pod with index {}", index),
                fmt::format("check whether it has ended: kubectl describe job -n {} {}", job.key.ns, job.key.name)});
}

Finding explain_absent_ordinal(const Snapshot& snapshot, const Ref& set, int ordinal) {
  const Field spec = snapshot.root(set)["spec"];
  const int start = spec["ordinals"]["start"].count();
  const int replicas = spec["replicas"].count(1);
  if (ordinal < start || ordinal - start >= replicas) {
    const std::string range =
        replicas == 0   ? "it has 0 replicas"
        : replicas == 1 ? fmt::format("its only replica is {}", start)
                        : fmt::format("its {} replicas are {} to {}", replicas, start, int64_t{start} + replicas - 1);
    return about(snapshot, set, "spec.replicas",
                 {error, "outside-range", fmt::format("ordinal {} is outside the replica range: {}", ordinal, range),
                  "ask for an ordinal in the range, or scale the StatefulSet"});
  }
  for (int earlier = start; earlier < ordinal && spec["podManagementPolicy"].text() != "Parallel"; ++earlier) {
    const Ref blocker{Kind::pod, {set.key.ns, fmt::format("{}-{}", set.key.name, earlier)}};
    const auto state = snapshot.find(blocker) != nullptr
                           ? check_state(snapshot, blocker, watch::pod_from_json(*snapshot.find(blocker)))
                           : std::nullopt;
    if (snapshot.find(blocker) != nullptr && !state) continue;
    return about(snapshot, set, "spec.podManagementPolicy",
                 {error, "waiting-in-order",
                  fmt::format("under OrderedReady, ordinal {} is waiting behind {}: {}", ordinal, blocker.key.name,
                              state ? state->cause : "it does not exist"),
                  (state ? state->fix + ". " : "") +
                      "Pods that need each other in order to become ready need podManagementPolicy: Parallel"});
  }
  return about(
      snapshot, set, "",
      {error, "not-created", fmt::format("its pod {} has not been created", ordinal),
       fmt::format(
           "check its Events, and that a StatefulSet controller is running: kubectl describe statefulset -n {} {}",
           set.key.ns, set.key.name)});
}

}  // namespace rollcall::diagnosis
