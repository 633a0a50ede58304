// Runs Indexed Jobs. Simulated pods do not end by themselves, so there is no backoff, deadline or failure policy.
#include <fmt/format.h>

#include "base/text.hpp"
#include "controllers/ownership.hpp"
#include "embedded/api/indexed_job.hpp"
#include "embedded/controllers/controllers.hpp"

namespace rollcall::embedded {
namespace {

Json pod_for_index(const Ref& ref, const Unstructured& job, int index) {
  // The API server appends five characters. Like the built-in controller, shorten the Job's name and keep the index.
  constexpr size_t longest_prefix = 58;
  const std::string suffix = fmt::format("-{}-", index);
  Json pod = controllers::pod_from_template(job.root()["spec"]["template"].json(), ref, job);
  Json& metadata = pod["metadata"];
  metadata["generateName"] = ref.key.name.substr(0, longest_prefix - suffix.size()) + suffix;
  const Labels labels = labels_of_job_pods(job.root());
  for (const auto& [key, value] : labels.pairs()) metadata["labels"][std::string(key)] = value;
  for (const char* map : {"labels", "annotations"})
    metadata[map][std::string(watch::label::job_index)] = std::to_string(index);
  pod["spec"]["hostname"] = fmt::format("{}-{}", ref.key.name, index);
  return pod;
}

Plan reconcile_job(const Ref& ref, const ObjectCache& cache, WallTime /*now*/) {
  const Unstructured& job = *cache.unstructured(ref);
  const Field spec = job.root()["spec"];
  const int completions = spec["completions"].count(1);
  const int wanted = spec["suspend"].flag() ? 0 : ranks_at_once(spec);
  const bool waits_for_termination =
      spec["podReplacementPolicy"].text() == "Failed" || spec["podFailurePolicy"].present();

  Plan plan;
  std::set<int> succeeded;
  std::set<int> terminating;
  std::multimap<int, Key> running;
  for (const Key& key : cache.owned(Kind::pod, ref.key.ns, job.uid)) {
    ++plan.examined;
    const Pod& pod = *cache.pod(key);
    const int index = parse_integer<int>(pod.labels.find(watch::label::job_index).value_or("")).value_or(completions);
    if (pod.phase == Pod::Phase::succeeded) succeeded.insert(index);
    if (pod.has_finished()) continue;
    if (!pod.deletion) running.emplace(index, key);
    if (pod.deletion && waits_for_termination) terminating.insert(index);
  }
  if (job.deletion) return plan;

  // Every pass reads all the pods. Letting a plan double their number keeps the passes few, however large the Job is.
  const auto may_add_step = [&] { return !plan.is_full() || plan.steps.size() < running.size(); };
  std::set<int> active;
  int ready = 0;
  for (const auto& [index, key] : running) {
    if (index < completions && std::ssize(active) < wanted && active.insert(index).second) {
      ready += cache.pod(key)->ready ? 1 : 0;
    } else if (may_add_step()) {
      plan.remove({Kind::pod, key}, *cache.pod(key), "Delete");
    }
  }
  auto room = wanted - std::ssize(active) - std::ssize(terminating);
  for (int index = 0; index < completions && room > 0 && may_add_step(); ++index) {
    if (active.contains(index) || terminating.contains(index) || succeeded.contains(index)) continue;
    plan.create(Kind::pod, pod_for_index(ref, job, index), "Create");
    --room;
  }
  plan.set_status(ref, job, {{"active", active.size()}, {"ready", ready}, {"succeeded", succeeded.size()}});
  return plan;
}

std::vector<Key> jobs_affected_by(const Ref& ref, const Meta& meta, const ObjectCache& /*cache*/) {
  const Owner* owner = meta.controller();
  if (owner == nullptr || !owner->is(Kind::job)) return {};
  return {Key{ref.key.ns, owner->name}};
}

}  // namespace

Controller job_controller() {
  return {"job-controller", Kind::job, {Kind::pod}, reconcile_job, jobs_affected_by};
}

}  // namespace rollcall::embedded
