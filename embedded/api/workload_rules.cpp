#include "embedded/api/workload_rules.hpp"

#include "base/text.hpp"
#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"
#include "embedded/api/admission.hpp"
#include "embedded/api/indexed_job.hpp"
#include "embedded/pods/pod_spec.hpp"

namespace rollcall::embedded {
namespace {

void check_pod_spec(const Field& spec) {
  if (spec["containers"].items().empty()) spec["containers"].fail("needs at least one container");
  check_dns_label(spec["hostname"]);
  check_dns_label(spec["subdomain"]);
  for (const Field& container : spec["containers"].items()) {
    for (const Field& port : container["ports"].items()) port["containerPort"].required().port();
  }
  // The results are not needed, because these calls are made only to throw if a field is invalid.
  readiness_probes(spec);
  pre_stop_sleep(spec);
}

void admit_stateful_set(Json& set) {
  check_dns_label(Field(set)["metadata"]["name"]);
  check_dns_label(Field(set)["spec"]["serviceName"]);
  for (const Field& claim : Field(set)["spec"]["volumeClaimTemplates"].items()) {
    const Field name = claim["metadata"]["name"];
    if (name.text().empty()) name.fail("is required");
    check_dns_label(name);
    claim["spec"].required();
  }
  const controllers::Unstructured source{{}, std::make_shared<const Json>(set)};
  const controllers::StatefulSet checked({Kind::stateful_set, {}}, source);
  for (const FieldError& problem : checked.problems) {
    // The API server accepts any annotation. The controller reports an invalid one in an Event.
    if (!problem.path().starts_with("metadata")) throw problem;
  }
  checked.spec["updateStrategy"]["type"].choice({"RollingUpdate", "OnDelete", "Recreate"});
  if (const Field update = checked.spec["updateStrategy"]["rollingUpdate"]; update.present() && !checked.rolling)
    update.fail("is only for type RollingUpdate");

  Json& spec = set["spec"];
  set_default(spec, "podManagementPolicy", "OrderedReady");
  if (checked.spec["updateStrategy"]["type"].text().empty()) {
    spec["updateStrategy"]["type"] = "RollingUpdate";
    set_default(spec["updateStrategy"]["rollingUpdate"], "partition", 0);
  }
  if (Field(set)["spec"]["updateStrategy"]["rollingUpdate"].present())
    set_default(spec["updateStrategy"]["rollingUpdate"], "maxUnavailable", 1);
}

void admit_deployment(Json& deployment) {
  const Field spec = Field(deployment)["spec"];
  const Field rolling = spec["strategy"]["rollingUpdate"];
  const std::string_view type = spec["strategy"]["type"].choice({"RollingUpdate", "Recreate"});
  if (type == "Recreate" && rolling.present()) rolling.fail("is only for type RollingUpdate");
  // Scaling to 100 replicas turns a percentage into its own number.
  const int unavailable = controllers::scaled_count(rolling["maxUnavailable"], 100, true, 25);
  if (unavailable + int64_t{controllers::scaled_count(rolling["maxSurge"], 100, true, 25)} == 0)
    rolling["maxUnavailable"].fail("may not be 0 when maxSurge is 0");
  if (rolling["maxUnavailable"].is_text() && unavailable > 100)
    rolling["maxUnavailable"].fail("may not be more than 100%");
  if (spec["progressDeadlineSeconds"].count(600) <= spec["minReadySeconds"].count())
    spec["progressDeadlineSeconds"].fail("must be greater than minReadySeconds");
  spec["paused"].flag();

  Json& strategy = deployment["spec"]["strategy"];
  strategy["type"] = type;
  if (type == "Recreate") return;
  for (const char* name : {"maxSurge", "maxUnavailable"}) set_default(strategy["rollingUpdate"], name, "25%");
}

Json without_images(Json spec) {
  for (const char* list : {"containers", "initContainers"}) {
    for (Json& container : spec[list]) container.erase("image");
  }
  return spec;
}

}  // namespace

void admit_pod(const Json& pod) {
  check_pod_spec(Field(pod)["spec"].required());
}

void admit_job(const Json& job) {
  const Field spec = Field(job)["spec"];
  const Field pod_spec = spec["template"].required()["spec"].required();
  check_pod_spec(pod_spec);
  pod_spec["restartPolicy"].required().choice({"Never", "OnFailure"});
  if (spec["parallelism"].present()) spec["completions"].required();
  ranks_at_once(spec);
  labels_of_job_pods(Field(job));
  spec["suspend"].flag();
  spec["podReplacementPolicy"].text();
  const Field name = Field(job)["metadata"]["name"];
  const int completions = spec["completions"].count(1);
  const std::string last = std::string(name.text()) + "-" + std::to_string(completions - 1);
  if (completions > 0 && !watch::is_dns_label(last)) name.fail("would give a pod the invalid hostname " + quote(last));
}

void admit_workload(Kind kind, Json& workload) {
  const Field spec = Field(workload)["spec"].required();
  const Selector selector = spec["selector"].required().selector();
  if (selector.empty()) spec["selector"].fail("may not be empty");
  const Field labels = spec["template"].required()["metadata"]["labels"];
  if (!selector.matches(labels.labels()))
    labels.fail("the selector " + quote(selector.to_string()) + " does not match the template's labels");
  check_pod_spec(spec["template"]["spec"].required());
  spec["minReadySeconds"].count();
  if (kind != Kind::stateful_set) spec["revisionHistoryLimit"].count();
  Field(workload)["metadata"]["annotations"].members();

  set_default(workload["spec"], "replicas", spec["replicas"].count(1));
  if (kind == Kind::stateful_set) admit_stateful_set(workload);
  if (kind == Kind::deployment) admit_deployment(workload);
}

void check_edit(Kind kind, const Json& before, const Json& after) {
  const auto keep = [&](std::string_view name) {
    const Field old = Field(before)["spec"][name];
    const Field now = Field(after)["spec"][name];
    if (old.present() != now.present() || (old.present() && old.json() != now.json())) {
      now.fail("is immutable; remove the object from its file, save, and add it again");
    }
  };
  if (is_workload(kind)) keep("selector");
  if (kind == Kind::job) keep("template");
  if (kind == Kind::stateful_set) {
    for (const auto* name : {"serviceName", "podManagementPolicy", "volumeClaimTemplates"}) keep(name);
  }
  if (kind == Kind::pod && without_images(before.at("spec")) != without_images(after.at("spec"))) {
    Field(after)["spec"].fail("is immutable except for images; remove the Pod from its file, save, and add it again");
  }
}

}  // namespace rollcall::embedded
