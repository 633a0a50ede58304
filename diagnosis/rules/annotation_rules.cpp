// Mistakes in the annotations that configure assist.
#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "controllers/assist/policy.hpp"
#include "controllers/assist/probes.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/validity/validity.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

/// Finds annotations that have no effect, but do not stop assist.
std::vector<watch::FieldError> ineffective_annotations(const Field& set, const controllers::assist::Policy& policy) {
  std::vector<watch::FieldError> problems;
  const Field annotations = set["metadata"]["annotations"];
  for (const Field& claim : set["spec"]["volumeClaimTemplates"].items()) {
    const auto wanted = std::ranges::find(policy.claim_sizes, claim["metadata"]["name"].text(),
                                          &controllers::assist::Policy::ClaimSize::claim_template);
    if (wanted == policy.claim_sizes.end() ||
        amount_of(claim["spec"]["resources"]["requests"]["storage"]) <= wanted->bytes)
      continue;
    problems.emplace_back(
        annotations["rollcall.dev/claim-sizes"].path(),
        fmt::format("{}={} is less than that template asks for, and a PersistentVolumeClaim cannot shrink",
                    wanted->claim_template, wanted->quantity));
  }
  try {
    annotations["rollcall.dev/replace-stuck-pods"].choice({"false", "true"});
  } catch (const watch::FieldError& problem) {
    problems.push_back(problem);
  }
  return problems;
}

/// Finds probes and hooks that assist would refuse to send.
std::vector<watch::FieldError> refused_calls(const Field& set, const controllers::assist::Policy& policy) {
  std::vector<watch::FieldError> problems;
  const watch::Pod pod = watch::pod_from_json(set["spec"]["template"], watch::Detail::full);
  for (const auto& [name, url] : {std::pair{"leader-probe", &policy.leader_probe},
                                  {"settled-probe", &policy.settled_probe},
                                  {"before-evict", &policy.before_evict}}) {
    const std::string fault = *url ? controllers::assist::why_spec_forbids_call(pod, (*url)->port) : "";
    if (!fault.empty())
      problems.emplace_back(set["metadata"]["annotations"][std::string(controllers::assist::prefix) + name].path(),
                            fault + ", so rollouts would wait for ever");
  }
  return problems;
}

bool has_pre_stop_hook(const Field& set) {
  return std::ranges::any_of(std::array{"containers", "initContainers"}, [&](const char* list) {
    return std::ranges::any_of(set["spec"]["template"]["spec"][list].items(),
                               [](const Field& container) { return container["lifecycle"]["preStop"].present(); });
  });
}

}  // namespace

Findings check_annotations(const Snapshot& snapshot, const Ref& set) {
  Findings findings;
  const auto add = [&](std::string_view path, std::string cause) {
    findings.push_back(about(snapshot, set, path,
                             {Finding::Severity::warning, "bad-annotation", std::move(cause),
                              "correct it; docs/assist.md lists the annotations"}));
  };
  const Field root = snapshot.root(set);
  const controllers::assist::Policy policy(root);
  for (const watch::FieldError& problem : policy.problems) add(problem.path(), problem.what());
  for (const watch::FieldError& problem : ineffective_annotations(root, policy)) add(problem.path(), problem.what());

  for (const watch::FieldError& problem : refused_calls(root, policy)) add(problem.path(), problem.what());

  if (policy.before_evict && !has_pre_stop_hook(root)) {
    findings.push_back(about(snapshot, set, root["metadata"]["annotations"]["rollcall.dev/before-evict"].path(),
                             {Finding::Severity::warning, "no-pre-stop",
                              "only rollouts call before-evict, and no container has a preStop hook, so a drain or a "
                              "scale-down stops a pod without a handover",
                              "hand over in lifecycle.preStop, as the recipes in docs/databases.md do"}));
  }

  // Assist cannot report the following mistakes itself, because it reads only annotations with its own prefix, and only
  // on the StatefulSet.
  const std::vector<std::string> known = controllers::assist::known_annotations();
  const Field annotations = root["metadata"]["annotations"];
  for (const auto& [key, value] : annotations.members()) {
    const std::string meant = key.starts_with(controllers::assist::prefix) ? "" : nearest(key, known);
    if (!meant.empty()) add(value.path(), fmt::format("{} does nothing; did you mean {}?", quote(key), meant));
  }
  for (const Field& elsewhere : {root["metadata"]["labels"], root["spec"]["template"]["metadata"]["annotations"]}) {
    for (const std::string& key : known) {
      if (elsewhere[key].present() && !annotations[key].present())
        add(elsewhere.path(),
            fmt::format("{} does nothing in {}; it belongs in metadata.annotations", key, elsewhere.path()));
    }
  }
  return findings;
}

}  // namespace rollcall::diagnosis
