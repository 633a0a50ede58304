// What the API server would refuse, although the embedded cluster can run it.
#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/diagnosis/rules.hpp"
#include "app/diagnosis/schema.hpp"
#include "base/text.hpp"
#include "watch/objects/from_json.hpp"
#include "watch/objects/quantity.hpp"

namespace rollcall::diagnosis {
namespace {

using Faults = std::vector<Schema::Fault>;

/// Adds the name to `taken`.
void check_unique_label(const Field& name, std::set<std::string_view>& taken, Faults& faults) {
  if (!watch::is_dns_label(name.text())) {
    faults.push_back({name.path(), "needs a name of at most 63 lower-case letters and digits, with - between them"});
  } else if (!taken.insert(name.text()).second) {
    faults.push_back({name.path(), quote(name.text()) + " is used twice"});
  }
}

void require(const Field& field, Faults& faults) {
  if (!field.present() || field.json() == watch::Json("") || field.json() == watch::Json::array())
    faults.push_back({field.path(), "is required"});
}

void check_port_name(const Field& name, Faults& faults) {
  const std::string_view text = name.is_text() ? name.text() : "";
  const bool is_sound = text.size() <= 15 && watch::is_dns_label(text) && text.find("--") == std::string_view::npos &&
                        text.find_first_not_of("0123456789-") != std::string_view::npos;
  if (!text.empty() && !is_sound)
    faults.push_back(
        {name.path(),
         quote(text) + " is not a port's name: at most 15 lower-case letters, digits and dashes, with a letter"});
}

void check_probe(const Field& probe, Faults& faults) {
  if (!probe.present()) return;
  int handlers = 0;
  for (const char* name : {"exec", "httpGet", "tcpSocket", "grpc"}) {
    if (!probe[name].present()) continue;
    ++handlers;
    const Field target = probe[name][std::string_view(name) == "exec" ? "command" : "port"];
    require(target, faults);
    check_port_name(target, faults);
  }
  if (handlers != 1) faults.push_back({probe.path(), "needs exactly one of exec, httpGet, tcpSocket and grpc"});
}

void check_value_source(const Field& source, Faults& faults) {
  if (!source.present()) return;
  if (source.members().size() != 1) faults.push_back({source.path(), "needs exactly one source, such as fieldRef"});
  const Field path = source["fieldRef"]["fieldPath"];
  const auto is_in = [&](std::string_view part) { return path.text().starts_with(part); };
  if (source["fieldRef"].present() && std::ranges::none_of(std::array{"metadata.", "spec.", "status."}, is_in))
    faults.push_back({path.path(), "needs a field of the pod, such as metadata.name"});
}

void check_container(const Field& container, const std::set<std::string_view>& volumes, Faults& faults) {
  require(container["image"], faults);
  std::set<std::string_view> paths;
  for (const Field& mount : container["volumeMounts"].items()) {
    if (!volumes.contains(mount["name"].text()))
      faults.push_back(
          {mount["name"].path(), "there is no volume or volumeClaimTemplate called " + quote(mount["name"].text())});
    require(mount["mountPath"], faults);
    if (!paths.insert(mount["mountPath"].text()).second)
      faults.push_back({mount["mountPath"].path(), "is mounted twice"});
  }
  std::set<std::string_view> ports;
  for (const Field& port : container["ports"].items()) {
    check_port_name(port["name"], faults);
    if (!port["name"].text().empty() && !ports.insert(port["name"].text()).second)
      faults.push_back({port["name"].path(), "is used twice"});
  }
  for (const Field& variable : container["env"].items()) {
    require(variable["name"], faults);
    check_value_source(variable["valueFrom"], faults);
    if (!variable["value"].text().empty() && variable["valueFrom"].present())
      faults.push_back({variable["valueFrom"].path(), "may not stand beside value"});
  }
  for (const char* probe : {"readinessProbe", "livenessProbe", "startupProbe"}) check_probe(container[probe], faults);
  const auto amount = [](const Field& field) {
    return watch::parse_quantity(field.is_text() ? field.string() : field.json().dump());
  };
  for (const auto& [name, request] : container["resources"]["requests"].members()) {
    const Field limit = container["resources"]["limits"][name];
    if (request.present() && limit.present() && amount(request) > amount(limit))
      faults.push_back({request.path(), "is more than its limit"});
  }
}

void check_pod_spec(const Field& spec, const Field& claim_templates, Faults& faults) {
  std::set<std::string_view> volumes;
  for (const Field& volume : spec["volumes"].items()) check_unique_label(volume["name"], volumes, faults);
  for (const Field& claim : claim_templates.items()) {
    volumes.insert(claim["metadata"]["name"].text());
    require(claim["spec"]["accessModes"], faults);
    require(claim["spec"]["resources"]["requests"]["storage"], faults);
  }
  std::set<std::string_view> names;
  for (const char* list : {"containers", "initContainers"}) {
    for (const Field& container : spec[list].items()) {
      check_unique_label(container["name"], names, faults);
      check_container(container, volumes, faults);
    }
  }
  if (spec["dnsPolicy"].text() == "None") require(spec["dnsConfig"]["nameservers"], faults);
}

void check_rules(const Field& object, Faults& faults) {
  const std::string_view kind = object["kind"].text();
  const Field spec = object["spec"];
  if (kind == "Pod") check_pod_spec(spec, spec["volumeClaimTemplates"], faults);
  if (kind == "Job") check_pod_spec(spec["template"]["spec"], spec["volumeClaimTemplates"], faults);
  if (kind == "StatefulSet" || kind == "Deployment" || kind == "ReplicaSet" || kind == "DaemonSet") {
    check_pod_spec(spec["template"]["spec"], spec["volumeClaimTemplates"], faults);
    if (const Field policy = spec["template"]["spec"]["restartPolicy"]; policy.text("Always") != "Always")
      faults.push_back({policy.path(), "must be Always"});
  }
  if (kind != "Service") return;
  std::set<std::pair<int, std::string_view>> ports;
  for (const Field& port : spec["ports"].items()) {
    check_port_name(port["targetPort"], faults);
    if (!ports.emplace(port["port"].count(), port["protocol"].text("TCP")).second)
      faults.push_back({port["port"].path(), "is used twice"});
    if (port["nodePort"].count() != 0 && spec["type"].text() == "ClusterIP")
      faults.push_back({port["nodePort"].path(), "is only for type NodePort or LoadBalancer"});
  }
}

void check_object(const Schema& schema, const watch::Json& object, const embedded::Origin& origin, Findings& findings) {
  Faults faults;
  std::string subject;
  try {
    const Field root(object);
    if (!root["metadata"]["uid"].text().empty()) return;  // A dump, which an API server has taken.
    subject = root["kind"].string() + " " + watch::key_from_json(object).to_string();
    faults = schema.check(object);
    if (const std::string_view group = watch::group_of(root["apiVersion"].text());
        faults.empty() && group.find('.') == std::string_view::npos)
      check_rules(root, faults);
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
    if (ref.kind != Kind::namespace_object) check_object(schema, *snapshot.objects.at(ref).borrow(), origin, findings);
  }
  for (const auto& [object, origin] : snapshot.others) check_object(schema, *object, origin, findings);
  return findings;
}

}  // namespace rollcall::diagnosis
