// Faults in how objects are written.
#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/diagnosis/mentions.hpp"
#include "app/diagnosis/rules.hpp"
#include "base/text.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"
#include "watch/objects/label_index.hpp"

namespace rollcall::diagnosis {
namespace {

using enum Finding::Severity;
using watch::Service;

/// Longer, and `NAME-HASH` may not fit in the 63 characters of the revision label.
constexpr size_t longest_set_name = 52;

/// What people write, as opposed to what a controller makes from it.
std::vector<Ref> written(const Snapshot& snapshot, std::initializer_list<Kind> kinds, const std::string& ns) {
  std::vector<Ref> refs;
  for (const Kind kind : kinds) {
    for (Ref& ref : snapshot.all(kind, ns)) {
      const watch::Meta meta = watch::meta_from_json(*snapshot.find(ref));
      if (kind == Kind::stateful_set || kind == Kind::deployment || meta.controller() == nullptr)
        refs.push_back(std::move(ref));
    }
  }
  return refs;
}

std::vector<Ref> workloads(const Snapshot& snapshot, const std::string& ns) {
  return written(snapshot, {Kind::stateful_set, Kind::deployment, Kind::replica_set}, ns);
}

watch::Labels pod_labels(const Snapshot& snapshot, const Ref& ref) {
  return template_of(snapshot, ref)["metadata"]["labels"].labels();
}

/// By the labels of their pods.
using WorkloadIndex = watch::LabelIndex<Ref>;

WorkloadIndex index_workloads(const Snapshot& snapshot, const std::string& ns) {
  WorkloadIndex index;
  for (const Ref& ref : written(snapshot, {Kind::stateful_set, Kind::deployment, Kind::replica_set, Kind::pod}, ns)) {
    try {
      index.add_object(ref.key.ns, pod_labels(snapshot, ref), ref);
    } catch (const watch::FieldError&) {
      continue;  // It gets a finding of its own.
    }
  }
  return index;
}

/// The controller adds labels of its own, which a Service may select by.
bool selects_pods_of(const Service& service, watch::Labels labels, Kind kind) {
  for (const auto& [key, value] : service.selector.pairs()) {
    if (kind == Kind::stateful_set && (key == watch::label::pod_name || key == watch::label::pod_index) &&
        !labels.find(key))
      labels.add(key, value);
  }
  return watch::selects(service, labels);
}

std::vector<Ref> selected_by(const Snapshot& snapshot, const WorkloadIndex& index, const std::string& ns,
                             const Service& service) {
  watch::Labels in_template;
  for (const auto& [key, value] : service.selector.pairs()) {
    if (key != watch::label::pod_name && key != watch::label::pod_index) in_template.add(key, value);
  }
  std::vector<Ref> selected;
  for (const Ref& ref : index.objects_for(ns, in_template)) {
    if (selects_pods_of(service, pod_labels(snapshot, ref), ref.kind)) selected.push_back(ref);
  }
  return selected;
}

/// Whether the selector picks some of these pods by a label that they get at run time, such as `role: leader`.
bool may_select_later(const Service& service, const watch::Labels& labels) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : labels.pairs()) keys.emplace_back(key);
  bool has_match = false;
  for (const auto& [key, value] : service.selector.pairs()) {
    const auto own = labels.find(key);
    if (own ? own != value : !nearest(key, keys).empty()) return false;
    has_match |= own.has_value();
  }
  return has_match;
}

/// Whether anything suggests that a set's pods look each other up.
bool seeks_peers(const Snapshot& snapshot, const Ref& set, const std::string& service) {
  const auto names_service = [&](const Mention& mention) {
    return std::ranges::count(mention.labels, service) > 0 && (mention.labels.size() > 1 || service != set.key.name);
  };
  return snapshot.root(set)["spec"]["podManagementPolicy"].text() == "Parallel" ||
         std::ranges::any_of(mentions_of_workload(snapshot, set), names_service);
}

/// The Service that is to give the pods their names, as the field at `path` says.
void check_governing_service(const Snapshot& snapshot, const Ref& ref, const Field& name, Findings& findings) {
  const Ref service_ref{Kind::service, {ref.key.ns, name.string()}};
  const auto add = [&](const Ref& subject, std::string_view path, Finding finding) {
    findings.push_back(about(snapshot, subject, path, std::move(finding)));
  };
  if (snapshot.find(service_ref) == nullptr) {
    if (snapshot.hidden.contains(Kind::service)) return;
    return add(ref, name.path(),
               {error, "missing-service",
                fmt::format("{} names no Service, so the pods get no names: there is no {}", name.path(),
                            service_ref.to_string()),
                fix_for_missing_service(snapshot, service_ref.key)});
  }

  const Service service = watch::service_from_json(*snapshot.find(service_ref));
  if (service.type != Service::Type::headless) {
    add(service_ref, "spec.clusterIP",
        {error, "not-headless",
         fmt::format("it governs {}, but is not headless, so its name does not list the pods", ref.to_string()),
         "set clusterIP: None, and give clients a second Service"});
  }
  const watch::Labels labels = pod_labels(snapshot, ref);
  if (!selects_pods_of(service, labels, ref.kind)) {
    add(service_ref, "spec.selector",
        {error, "selector-misses",
         fmt::format("its selector ({}) misses the pods of {}", service.selector.to_string(), ref.to_string()),
         fmt::format("select by their labels: {}", labels.to_string())});
  }
  if (ref.kind == Kind::stateful_set && snapshot.root(ref)["spec"]["replicas"].count(1) > 1 &&
      !service.publish_not_ready && seeks_peers(snapshot, ref, service_ref.key.name)) {
    add(service_ref, "spec",
        {warning, "peers-unready",
         fmt::format("the pods of {} cannot find each other before they are ready", ref.to_string()),
         "if they must, set publishNotReadyAddresses: true here, and give clients a second Service"});
  }
}

void check_overlaps(const Snapshot& snapshot, const WorkloadIndex& index, const Ref& ref, Findings& findings) {
  const auto takes = [&](const Ref& a, const Ref& b) {
    return snapshot.root(a)["spec"]["selector"].selector().matches(pod_labels(snapshot, b));
  };
  const watch::Selector selector = snapshot.root(ref)["spec"]["selector"].selector();
  for (const Ref& other : index.objects_for(ref.key.ns, selector.required_labels())) {
    if (other == ref || other.kind == Kind::pod || !selector.matches(pod_labels(snapshot, other))) continue;
    // A StatefulSet takes only the pods that bear its name.
    const int sets = (ref.kind == Kind::stateful_set ? 1 : 0) + (other.kind == Kind::stateful_set ? 1 : 0);
    const bool mutual = takes(other, ref);
    if (sets == 2 || (mutual && other > ref)) continue;
    findings.push_back(
        about(snapshot, ref, "spec.selector",
              {mutual && sets == 0 ? error : warning, "overlapping-selectors",
               fmt::format("its selector overlaps with that of {}, whose pods it matches too", other.to_string()),
               "give each workload a label of its own, in both selector and template"}));
  }
}

bool has_port(const Snapshot& snapshot, const Ref& ref, const watch::ServicePort& wanted) {
  const auto ports = watch::pod_from_json(template_of(snapshot, ref).json()).ports;
  return std::any_of(ports.begin(), ports.end(), [&](const watch::Port& port) {
    return port.name == wanted.target_name && port.protocol == wanted.port.protocol;
  });
}

/// In a live cluster or a dump, pods have a state too. That passes, so it is no error.
Findings check_live_pods(const Snapshot& snapshot) {
  Findings findings;
  for (const Ref& ref : snapshot.all(Kind::pod)) {
    const watch::Pod pod = watch::pod_from_json(*snapshot.find(ref));
    const Key service{ref.key.ns, pod.subdomain};
    if (pod.uid.empty() || pod.has_finished() || snapshot.find({Kind::service, service}) == nullptr) continue;
    std::optional<Finding> finding = check_pod(snapshot, ref, service);
    if (!finding) finding = check_health(snapshot, ref);
    if (finding) findings.emplace_back(*finding).severity = warning;
  }
  return findings;
}

void apply_waivers(const Snapshot& snapshot, Findings& findings) {
  std::set<std::pair<std::string, std::string>> waived;
  const auto note = [&](const watch::Json& object) {
    const watch::Json::json_pointer waiver("/metadata/annotations/rollcall.dev~1ignore");
    if (!object.contains(waiver) || !object[waiver].is_string()) return;
    const std::string subject = Field(object)["kind"].string() + " " + watch::key_from_json(object).to_string();
    for (const std::string_view code : split(object[waiver].get_ref<const std::string&>(), ", ")) {
      waived.emplace(subject, code);
      if (std::ranges::count(check_codes(), code) == 0)
        findings.push_back({warning, "bad-annotation", "rollcall.dev/ignore: no finding has the code " + quote(code),
                            "docs/troubleshooting.md lists the codes", subject});
    }
  };
  for (const auto& [ref, object] : snapshot.objects) note(*object.borrow());
  for (const auto& [object, origin] : snapshot.others) note(*object);
  std::erase_if(findings, [&](const Finding& finding) {
    return waived.contains({finding.object, std::string(finding.code)});
  });
}

}  // namespace

Field template_of(const Snapshot& snapshot, const Ref& ref) {
  return ref.kind == Kind::pod ? snapshot.root(ref) : snapshot.root(ref)["spec"]["template"];
}

std::string fix_for_missing_service(const Snapshot& snapshot, const Key& service) {
  std::vector<std::string> names;
  std::string elsewhere;
  for (const Ref& ref : snapshot.all(Kind::service)) {
    if (ref.key.name == service.name) elsewhere = ref.key.ns;
    if (ref.key.ns != service.ns) continue;
    names.push_back(ref.key.name);
    if (ref.key.name == service.name + "-headless") return "did you mean " + ref.key.name + "?";
  }
  if (!elsewhere.empty()) return fmt::format("there is one in namespace {}; is the namespace wrong?", elsewhere);
  const std::string meant = nearest(service.name, names);
  return meant.empty() ? "create a Service of that name, with clusterIP: None and a selector for the pods"
                       : "did you mean " + meant + "?";
}

namespace {

Findings check_service(const Snapshot& snapshot, const WorkloadIndex& index, const Ref& ref) {
  Findings findings;
  const Service service = watch::service_from_json(*snapshot.objects.at(ref).borrow());
  const auto add = [&](std::string_view path, Finding finding) {
    findings.push_back(about(snapshot, ref, path, std::move(finding)));
  };
  if (Address::parse(service.external_name)) {
    add("spec.externalName",
        {error, "external-name-is-address", "externalName is an IP address, so it cannot be a CNAME's target",
         "use a headless Service without a selector, and an EndpointSlice with that address"});
  }
  const bool headless = service.type == Service::Type::headless;
  if (headless && service.ports.size() == 1 && service.ports[0].port.name.empty()) {
    add("spec.ports[0]",
        {warning, "no-srv-record", "its port has no name, so there is no _name._tcp SRV record", "name the port"});
  }
  if (service.selector.empty() || service.type == Service::Type::external_name) return findings;

  const std::vector<Ref> selected = selected_by(snapshot, index, ref.key.ns, service);
  for (size_t i = 0; i < service.ports.size() && !selected.empty(); ++i) {
    const watch::ServicePort& port = service.ports[i];
    if (port.target_name.empty() ||
        std::any_of(selected.begin(), selected.end(), [&](const Ref& each) { return has_port(snapshot, each, port); }))
      continue;
    add(fmt::format("spec.ports[{}].targetPort", i),
        {warning, "no-srv-record",
         fmt::format("no container has a port named {}, so the pods have no SRV record for it", port.target_name),
         "name the container's port so, or give targetPort a number"});
  }
  const std::vector<Ref> candidates = selected.empty() ? workloads(snapshot, ref.key.ns) : std::vector<Ref>();
  if (!candidates.empty() && snapshot.hidden.empty() && snapshot.all(Kind::pod, ref.key.ns).empty() &&
      std::ranges::none_of(candidates,
                           [&](const Ref& each) { return may_select_later(service, pod_labels(snapshot, each)); })) {
    add("spec.selector",
        {warning, "selector-misses",
         fmt::format("its selector ({}) matches the pods of no workload here", service.selector.to_string()),
         "make it match a pod template's labels"});
  }
  return findings;
}

Findings check_workload(const Snapshot& snapshot, const WorkloadIndex& index, const Ref& ref) {
  Findings findings;
  const auto add = [&](std::string_view path, Finding finding) {
    findings.push_back(about(snapshot, ref, path, std::move(finding)));
  };
  const Field pod_spec = template_of(snapshot, ref)["spec"];
  const Field governor =
      ref.kind == Kind::stateful_set ? snapshot.root(ref)["spec"]["serviceName"] : pod_spec["subdomain"];
  if (!governor.text().empty()) {
    check_governing_service(snapshot, ref, governor, findings);
  } else if (ref.kind == Kind::stateful_set) {
    add(governor.path(), {warning, "no-service-name", "it has no serviceName, so its pods get no names",
                          "set it to a headless Service that selects them"});
  }
  std::ranges::move(check_resolver(snapshot, ref), std::back_inserter(findings));
  if (ref.kind == Kind::pod) return findings;

  if (ref.kind == Kind::stateful_set && ref.key.name.size() > longest_set_name) {
    add("metadata.name",
        {error, "name-too-long",
         fmt::format("its name has {} characters, too long for the revision label of its pods", ref.key.name.size()),
         fmt::format("shorten it to at most {}", longest_set_name)});
  }
  check_overlaps(snapshot, index, ref, findings);
  if (ref.kind == Kind::stateful_set && !embedded::is_kruise_set(*snapshot.find(ref)))
    std::ranges::move(check_annotations(snapshot, ref), std::back_inserter(findings));
  const auto containers = pod_spec["containers"].items();
  const bool probed = std::any_of(containers.begin(), containers.end(),
                                  [](const Field& each) { return each["readinessProbe"].present(); });
  if (!probed && ref.kind != Kind::replica_set && snapshot.root(ref)["spec"]["replicas"].count(1) > 0) {
    add("spec.template.spec.containers",
        {warning, "no-readiness-probe", "it has no readiness probe, so a rollout moves on before new pods can serve",
         "add a readinessProbe"});
  }
  return findings;
}

}  // namespace

Findings check_service(const Snapshot& snapshot, const Ref& service) {
  return check_service(snapshot, index_workloads(snapshot, service.key.ns), service);
}

Findings check_workload(const Snapshot& snapshot, const Ref& workload) {
  return check_workload(snapshot, index_workloads(snapshot, workload.key.ns), workload);
}

Findings check_everything(const Snapshot& snapshot) {
  const WorkloadIndex index = index_workloads(snapshot, "");
  Findings findings = check_validity(snapshot);
  const auto add = [&](const Findings& more) { findings.insert(findings.end(), more.begin(), more.end()); };
  for (const Ref& ref : written(snapshot, {Kind::stateful_set, Kind::deployment, Kind::replica_set, Kind::pod}, "")) {
    try {
      add(check_workload(snapshot, index, ref));
    } catch (const watch::FieldError& fault) {
      // The finding about a malformed field is already there, unless the object is of a kind that has no schema here.
      if (std::ranges::count(findings, "invalid", &Finding::code) == 0)
        add({about(snapshot, ref, fault.path(), {error, "invalid", fault.what(), "correct it"})});
    }
  }
  for (const Ref& ref : snapshot.all(Kind::service)) {
    for (const Finding& finding : check_service(snapshot, index, ref)) {
      const auto same = [&](const Finding& other) {
        return other.is_error() && other.code == finding.code && other.object == finding.object;
      };
      if (finding.code != "selector-misses" || std::none_of(findings.begin(), findings.end(), same))
        findings.push_back(finding);
    }
  }
  add(check_mentioned_names(snapshot));
  add(check_live_pods(snapshot));
  apply_waivers(snapshot, findings);
  return findings;
}

}  // namespace rollcall::diagnosis
