// What the API server would refuse, although the embedded cluster can run it.
#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "controllers/plan.hpp"
#include "diagnosis/mentions/holder.hpp"
#include "diagnosis/validity/validity.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

std::vector<Field> claims_in(const Field& object) {
  if (object["kind"].text() == "PersistentVolumeClaim") return {object};
  return object["kind"].text() == "StatefulSet" ? object["spec"]["volumeClaimTemplates"].items() : std::vector<Field>();
}

bool is_long_running(std::string_view kind) {
  return kind == "StatefulSet" || kind == "Deployment" || kind == "ReplicaSet" || kind == "DaemonSet";
}

bool has_pods(std::string_view kind) {
  return is_long_running(kind) || kind == "Pod" || kind == "Job" || kind == "CronJob";
}

void check_service_ports(const Field& spec, Faults& faults) {
  std::set<std::pair<int, std::string_view>> ports;
  for (const Field& port : spec["ports"].items()) {
    if (port["targetPort"].is_text()) check_port(port["targetPort"], faults);
    if (!ports.emplace(port["port"].count(), port["protocol"].text("TCP")).second)
      faults.push_back({port["port"].path(), "is used twice"});
    if (port["nodePort"].count() != 0 && spec["type"].text() == "ClusterIP")
      faults.push_back({port["nodePort"].path(), "is only for type NodePort or LoadBalancer"});
  }
}

void check_budget_spec(const Field& spec, Faults& faults) {
  if (spec["minAvailable"].present() && spec["maxUnavailable"].present())
    faults.push_back({spec["maxUnavailable"].path(), "cannot be set together with minAvailable"});
  for (const Field& bound : {spec["minAvailable"], spec["maxUnavailable"]}) {
    if (controllers::scaled_count(bound, 100, true, 0) > 100 && bound.is_text())
      faults.push_back({bound.path(), "may not be more than 100%"});
  }
  check_label_selector(spec["selector"], faults);
}

void check_rules(const Field& object, Faults& faults) {
  const std::string_view kind = object["kind"].text();
  const std::vector<Field> claims = claims_in(object);
  if (kind != "Pod" && kind != "PersistentVolumeClaim") check_metadata(object["metadata"], faults);
  for (const Field& claim : claims) check_claim(claim, faults);
  if (has_pods(kind)) check_pod_template(Holder{object}.pod_template(), claims, faults);
  if (is_long_running(kind)) {
    const Field pod_spec = object["spec"]["template"]["spec"];
    if (pod_spec["restartPolicy"].text("Always") != "Always")
      faults.push_back({pod_spec["restartPolicy"].path(), "must be Always"});
    if (pod_spec["activeDeadlineSeconds"].present())
      faults.push_back({pod_spec["activeDeadlineSeconds"].path(), "is only for Pods and Jobs"});
  }
  if (kind == "Service") check_service_ports(object["spec"], faults);
  if (kind == "PodDisruptionBudget") check_budget_spec(object["spec"], faults);
}

/// Warns of a missing unit. The API server reads `20` as 20 bytes, and `512m` as about half a byte.
void check_units(const Holder& holder, Findings& findings) {
  constexpr int64_t mebibyte = int64_t{1024} * 1024;
  std::vector<Field> sizes;
  for (const Field& claim : claims_in(holder.root)) sizes.push_back(claim["spec"]["resources"]["requests"]["storage"]);
  for (const Field& container : has_pods(holder.root["kind"].text()) ? holder.containers() : std::vector<Field>()) {
    for (const char* side : {"requests", "limits"}) sizes.push_back(container["resources"][side]["memory"]);
  }
  for (const Field& size : sizes) {
    const int64_t bytes = amount_of(size).value_or(0);
    const bool has_unit = size.is_text() && size.text().find_first_of("kKMG") != std::string_view::npos;
    if (bytes == 0 || bytes >= mebibyte || has_unit) continue;
    findings.push_back(holder.about(size.path(), {Finding::Severity::warning, "missing-unit",
                                                  fmt::format("{} amounts to only {} bytes", size.path(), bytes),
                                                  "give it in Mi or Gi; m means thousandths"}));
  }
}

void check_object(const Schema& schema, const Field& root, const embedded::Origin& origin, Findings& findings) {
  Faults faults;
  std::string subject;
  try {
    if (!root["metadata"]["uid"].text().empty()) return;  // A dump, which an API server has already accepted.
    subject = root["kind"].string() + " " + watch::key_from_json(root).to_string();
    faults = schema.check(root);
    if (const std::string_view group = watch::group_of(root["apiVersion"].text());
        faults.empty() && group.find('.') == std::string_view::npos) {
      check_rules(root, faults);
      if (faults.empty()) check_units({root, &origin}, findings);
    }
  } catch (const watch::FieldError& error) {
    findings.push_back(
        {Finding::Severity::error, "invalid", error.what(), "correct it", subject, origin.place_of(error.path())});
  }
  for (const Schema::Fault& fault : faults) {
    findings.push_back({fault.is_unsure ? Finding::Severity::warning : Finding::Severity::error,
                        fault.is_unsure ? "unknown-field" : "invalid", fault.path + ": " + fault.cause,
                        "correct it; kubectl would refuse this object, or its pods could not be created", subject,
                        origin.place_of(fault.path)});
  }
  for (const std::string& path : origin.lines->repeated_paths) {
    if (!path.starts_with(origin.path)) continue;
    findings.push_back({Finding::Severity::warning,
                        "duplicate-key",
                        path + " appears twice, and only the last one counts",
                        "merge the two",
                        subject,
                        {origin.file, origin.lines->line_of(path)}});
  }
}

}  // namespace

Findings check_validity(const Snapshot& snapshot) {
  Findings findings;
  const Schema schema;
  for (const auto& [ref, origin] : snapshot.origins) {
    if (ref.kind != Kind::namespace_object) check_object(schema, snapshot.root(ref), origin, findings);
  }
  for (const auto& [object, origin] : snapshot.others) check_object(schema, *object, origin, findings);
  return findings;
}

}  // namespace rollcall::diagnosis
