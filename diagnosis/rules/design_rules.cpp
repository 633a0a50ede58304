// Mistakes in the specs of Services and workloads.
#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/snapshot/unsimulated.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

using enum Finding::Severity;
using watch::Service;

/// With a longer name, `NAME-HASH` may not fit in the 63 characters of the revision label.
constexpr size_t longest_set_name = 52;

void check_overlaps(const SnapshotIndex& index, const Ref& ref, Findings& findings) {
  const Snapshot& snapshot = index.snapshot();
  const auto takes = [&](const Ref& a, const Ref& b) {
    return snapshot.root(a)["spec"]["selector"].selector().matches(index.labels_of(b));
  };
  const watch::Selector selector = snapshot.root(ref)["spec"]["selector"].selector();
  for (const Ref& other : index.selected_by(ref.key.ns, selector)) {
    if (other == ref || other.kind == Kind::pod || other.kind == Kind::job) continue;
    // A StatefulSet adopts only pods that are named after it.
    const int sets = (ref.kind == Kind::stateful_set ? 1 : 0) + (other.kind == Kind::stateful_set ? 1 : 0);
    if (sets == 2) continue;
    const bool mutual = takes(other, ref);
    if (mutual && other > ref) continue;
    findings.push_back(
        about(snapshot, ref, "spec.selector",
              {mutual && sets == 0 ? error : warning, "overlapping-selectors",
               fmt::format("its selector overlaps with that of {}, whose pods it matches too", other.to_string()),
               "give each workload a label of its own, in both selector and template"}));
  }
}

bool hides_pods(const Snapshot& snapshot) {
  return std::ranges::any_of(
      snapshot.hidden, [](Kind kind) { return is_workload(kind) || kind == Kind::pod || kind == Kind::kruise_set; });
}

bool has_port(const Snapshot& snapshot, const Ref& ref, const watch::ServicePort& wanted) {
  const auto ports = watch::pod_from_json(template_of(snapshot, ref)).ports;
  return std::any_of(ports.begin(), ports.end(), [&](const watch::Port& port) {
    return port.name == wanted.target_name && port.protocol == wanted.port.protocol;
  });
}

/// The API server accepts any port name in a probe, but the kubelet looks for it only among that container's own ports.
void check_probe_ports(const Snapshot& snapshot, const Ref& ref, const Field& container, Findings& findings) {
  std::vector<std::string> names;
  for (const Field& port : container["ports"].items()) names.push_back(port["name"].string());
  for (const std::string_view probe : {"startupProbe", "readinessProbe", "livenessProbe"}) {
    const Field port = container[probe][container[probe]["httpGet"].present() ? "httpGet" : "tcpSocket"]["port"];
    if (!port.is_text() || parse_integer<int>(port.text()) || std::ranges::count(names, port.text()) > 0) continue;
    const bool blocks = probe != "livenessProbe";
    const std::string meant = nearest(port.text(), names);
    findings.push_back(about(
        snapshot, ref, port.path(),
        {blocks ? error : warning, "no-such-port",
         fmt::format("the container {} has no port named {}, so its {} {}", quote(container["name"].text()),
                     quote(port.text()), probe, blocks ? "never passes, and the pod is never ready" : "cannot run"),
         meant.empty() ? "give one of that container's ports this name, or use a port number"
                       : "did you mean " + meant + "?"}));
  }
}

/// Checks the run-time state of pods in a live cluster or a dump. That state is transient, so the findings are
/// warnings.
Findings check_live_pods(const Snapshot& snapshot) {
  Findings findings;
  for (const Ref& ref : snapshot.all(Kind::pod)) {
    const Field object = snapshot.root(ref);
    const Key service{ref.key.ns, object["spec"]["subdomain"].string()};
    if (snapshot.find({Kind::service, service}) == nullptr) continue;
    const watch::Pod pod = watch::pod_from_json(object);
    if (pod.uid.empty() || pod.has_finished()) continue;
    if (is_leader_service(watch::service_from_json(*snapshot.find({Kind::service, service})), pod.labels)) continue;
    std::optional<Finding> finding = check_pod(snapshot, ref, pod, service);
    if (!finding) finding = check_health(snapshot, ref, pod);
    if (finding) findings.emplace_back(*finding).severity = warning;
  }
  return findings;
}

/// Two rules may report the same mistake. This keeps one finding, and prefers an error to a warning.
void drop_repeats(Findings& findings) {
  std::set<std::pair<std::string, std::string_view>> sure;
  for (const Finding& finding : findings) {
    if (finding.is_error()) sure.emplace(finding.object, finding.code);
  }
  constexpr std::array shared_codes{"selector-misses", "peers-unready", "ordered-quorum"};
  std::set<std::string> said;
  std::erase_if(findings, [&](const Finding& finding) {
    return !said.insert(finding.headline()).second ||
           (!finding.is_error() && std::ranges::count(shared_codes, finding.code) > 0 &&
            sure.contains({finding.object, finding.code}));
  });
}

void apply_waivers(const Snapshot& snapshot, Findings& findings) {
  std::set<std::pair<std::string, std::string>> waived;
  const auto note = [&](const Field& object) {
    const Field waiver = object["metadata"]["annotations"]["rollcall.dev/ignore"];
    if (!waiver.is_text()) return;
    const std::string subject = object["kind"].string() + " " + watch::key_from_json(object).to_string();
    for (const std::string_view code : split(waiver.text(), ", ")) {
      waived.emplace(subject, code);
      if (std::ranges::count(check_codes(), code) == 0)
        findings.push_back({warning, "bad-annotation", "rollcall.dev/ignore: no finding has the code " + quote(code),
                            "docs/commands.md lists the codes", subject});
    }
  };
  for (const auto& entry : snapshot.objects) unless_malformed([&] { note(entry.second); });
  for (const auto& other : snapshot.others) unless_malformed([&] { note(*other.first); });
  std::erase_if(findings, [&](const Finding& finding) {
    return waived.contains({finding.object, std::string(finding.code)});
  });
}

}  // namespace

Field template_of(const Snapshot& snapshot, const Ref& ref) {
  return ref.kind == Kind::pod ? snapshot.root(ref) : snapshot.root(ref)["spec"]["template"];
}

Findings check_service(const SnapshotIndex& index, const Ref& ref) {
  const Snapshot& snapshot = index.snapshot();
  Findings findings;
  const Service service = watch::service_from_json(snapshot.root(ref));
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

  const std::vector<Ref> selected = index.selected_by(ref.key.ns, service);
  for (size_t i = 0; i < service.ports.size() && !selected.empty(); ++i) {
    const watch::ServicePort& port = service.ports[i];
    if (port.target_name.empty() ||
        std::any_of(selected.begin(), selected.end(), [&](const Ref& each) { return has_port(snapshot, each, port); }))
      continue;
    add(fmt::format("spec.ports[{}].targetPort", i),
        {warning, "no-srv-record",
         fmt::format("no container has a port named {}, so the pods have no SRV record for it", port.target_name),
         "give the container's port this name, or set targetPort to a number"});
  }
  if (selected.empty() && index.has_only_templates(ref.key.ns) && !hides_pods(snapshot) &&
      !index.may_select_any_at_run_time(ref.key.ns, service) && !unsimulated_backend(index, ref.key, service)) {
    add("spec.selector",
        {warning, "selector-misses",
         fmt::format("its selector ({}) matches the pods of no workload here", service.selector.to_string()),
         "make it match a pod template's labels"});
  }
  return findings;
}

Findings check_workload(const SnapshotIndex& index, const Ref& ref) {
  const Snapshot& snapshot = index.snapshot();
  Findings findings;
  const auto add = [&](std::string_view path, Finding finding) {
    findings.push_back(about(snapshot, ref, path, std::move(finding)));
  };
  const Field pod_spec = template_of(snapshot, ref)["spec"];
  const Field governor =
      ref.kind == Kind::stateful_set ? snapshot.root(ref)["spec"]["serviceName"] : pod_spec["subdomain"];
  // An operator such as JobSet's may delete the Service of a Job that has ended.
  if (ref.kind == Kind::job && snapshot.root(ref)["status"]["completionTime"].present()) return findings;
  if (!governor.text().empty()) {
    findings = check_governing_service(index, ref, governor);
  } else if (ref.kind == Kind::stateful_set) {
    add(governor.path(), {warning, "no-service-name", "it has no serviceName, so its pods get no names",
                          "set it to a headless Service that selects them"});
  }
  std::ranges::move(check_resolver(index, ref), std::back_inserter(findings));
  for (const char* list : {"initContainers", "containers"}) {
    for (const Field& container : pod_spec[list].items()) check_probe_ports(snapshot, ref, container, findings);
  }
  if (ref.kind == Kind::pod || ref.kind == Kind::job) return findings;

  if (ref.kind == Kind::stateful_set && ref.key.name.size() > longest_set_name) {
    add("metadata.name",
        {error, "name-too-long",
         fmt::format("its name has {} characters, too long for the revision label of its pods", ref.key.name.size()),
         fmt::format("shorten it to at most {}", longest_set_name)});
  }
  check_overlaps(index, ref, findings);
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

Findings check_everything(const Snapshot& snapshot, const PeersRefusal& refusal) {
  const SnapshotIndex index(snapshot);
  Findings findings = check_validity(snapshot);
  const auto add = [&](const Findings& more) { findings.insert(findings.end(), more.begin(), more.end()); };
  bool has_invalid = std::ranges::count(findings, "invalid", &Finding::code) > 0;
  for (const Ref& ref : index.workloads()) {
    try {
      add(check_workload(index, ref));
    } catch (const watch::FieldError& fault) {
      // check_validity() has already reported the malformed field, unless we have no schema for the object's kind.
      if (!std::exchange(has_invalid, true))
        add({about(snapshot, ref, fault.path(), {error, "invalid", fault.what(), "correct it"})});
    }
  }
  for (const Ref& ref : snapshot.all(Kind::service)) add(check_service(index, ref));
  add(check_collisions(index));
  add(check_budgets(index));
  add(check_peers_calls(index, refusal));
  add(check_mentioned_names(index));
  add(check_isolation(snapshot));
  add(check_live_pods(snapshot));
  drop_repeats(findings);
  apply_waivers(snapshot, findings);
  return findings;
}

}  // namespace rollcall::diagnosis
