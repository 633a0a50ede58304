#include "cli/explain/walk.hpp"

#include "base/text.hpp"
#include "diagnosis/snapshot/numbered_pods.hpp"
#include "diagnosis/snapshot/unsimulated.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::explanation {
namespace {

using enum Finding::Severity;
using diagnosis::NumberedPods;
using Labels = std::vector<std::string>;
using watch::Key;

Finding cannot_know(const diagnosis::Holder& holder) {
  if (holder.is(Kind::job) && holder.root["spec"]["completionMode"].text() != "Indexed") {
    return holder.about(
        "spec.completionMode",
        {error, not_simulated, "it is not Indexed, so its pods get no numbered hostnames, and are not simulated",
         "set completionMode: Indexed, or apply it to a cluster and explain the name there with --kubeconfig"});
  }
  return holder.about(
      "kind",
      {error, not_simulated,
       "it may create the pods or the Service of this name, but its kind is not simulated, so the answer is not known",
       "apply it to a cluster, and explain the name there with --kubeconfig"});
}

class Walk {
 public:
  Walk(const Snapshot& snapshot, const std::string& ns, Explanation& result)
      : snapshot_(snapshot), index_(snapshot, ns), result_(result) {}

  /// `prefix` has the labels before the Service's name. Returns the first check that fails.
  std::optional<Finding> from(const Labels& prefix, const Ref& service) {
    if (snapshot_.find(service) == nullptr && !snapshot_.hidden.contains(Kind::service)) return missing(service.key);
    if (snapshot_.find(service) != nullptr) {
      const watch::Service view = watch::service_from_json(*snapshot_.find(service));
      constexpr std::array types{"has a cluster IP", "is headless", "is an ExternalName"};
      link(service, types.at(static_cast<size_t>(view.type)));
      remark(check_service(index_, service));
    }
    if (prefix.size() == 1 && !prefix[0].starts_with('_')) return to_host(prefix[0], service.key);
    if (auto fault = to_all_pods(service.key)) return fault;
    if (prefix.empty()) return std::nullopt;
    return to_port(prefix, service);
  }

 private:
  Finding to_port(const Labels& prefix, const Ref& service) const {
    const std::string fix = "ask for HOSTNAME.SERVICE or _PORTNAME._tcp.SERVICE";
    if (!prefix[0].starts_with('_') || prefix.size() > 2)
      return {error, "no-such-port", "no Service has a name of the form " + quote(join(prefix, ".")) + " under it",
              fix};
    const watch::Service view = view_of(service.key);
    const std::vector<Ref> selected = index_.selected_by(service.key.ns, view);
    for (const watch::ServicePort& each : view.ports) {
      if (selected.empty() || each.target_name.empty() ||
          prefix != Labels{"_" + each.port.name, "_" + to_lower(to_string(each.port.protocol))})
        continue;
      return about(
          snapshot_, selected.front(), template_of(snapshot_, selected.front())["spec"]["containers"].path(),
          {error, "no-such-port",
           fmt::format("no container has the port {}, which {} targets", quote(each.target_name), service.to_string()),
           "give a container's port that name, or set targetPort to a number"});
    }
    return about(snapshot_, service, "spec.ports",
                 {error, "no-such-port", "it has no port or pod for " + quote(join(prefix, ".")), fix});
  }

  /// Returns a Service that selects nothing if there is no such Service.
  watch::Service view_of(const Key& service) const {
    const watch::PackedDocument* object = snapshot_.find({Kind::service, service});
    return object != nullptr ? watch::service_from_json(*object) : watch::Service();
  }

  Finding explain_absence(const NumberedPods& set, int number) const {
    return set.workload.kind == Kind::job ? explain_absent_index(snapshot_, set.workload, number)
                                          : explain_absent_ordinal(snapshot_, set.workload, number);
  }

  /// Explains why a Service whose selector matches no Pod has no endpoints.
  Finding without_pods(const Key& service, const watch::Service& view) const {
    if (const auto other = unsimulated_backend(index_, service, view)) return cannot_know(*other);
    const std::vector<Ref> selected = index_.selected_by(service.ns, view);
    if (selected.empty() || snapshot_.hidden.contains(Kind::pod)) {
      return about(
          snapshot_, {Kind::service, service}, "spec.selector",
          {error, "no-endpoints",
           "it has no ready endpoints: its selector (" + view.selector.to_string() + ") matches no pod that we can see",
           "start its pods, or correct the selector"});
    }
    const Ref& workload = selected.front();
    if (const auto set = NumberedPods::of(snapshot_, workload); set && set->count > 0)
      return explain_absence(*set, set->first);
    const bool is_scaled_down = index_.size_of(workload) == 0;
    return about(snapshot_, workload, "spec.replicas",
                 {error, "no-endpoints",
                  fmt::format("it has {}, so Service {} has no endpoints", is_scaled_down ? "0 replicas" : "no pods",
                              service.to_string()),
                  is_scaled_down ? "scale it up" : "check its Events"});
  }

  void link(const Ref& ref, std::string_view state) {
    result_.links.push_back(fmt::format("{} {}", ref.to_string(), state));
  }
  void remark(const Findings& findings) {
    result_.remarks.insert(result_.remarks.end(), findings.begin(), findings.end());
  }

  Finding missing(const Key& service) const {
    Labels namespaces;
    for (const Ref& ref : snapshot_.all(Kind::service)) namespaces.push_back(ref.key.ns);
    const bool known = std::count(namespaces.begin(), namespaces.end(), service.ns) > 0 ||
                       snapshot_.find({Kind::namespace_object, {"", service.ns}}) != nullptr;
    if (const std::string meant = known ? "" : nearest(service.ns, namespaces); !meant.empty()) {
      return {error, "wrong-namespace", "there is no namespace " + service.ns, "did you mean " + meant + "?"};
    }
    if (const Ref pod{Kind::pod, service}; snapshot_.find(pod) != nullptr) {
      const std::string subdomain = snapshot_.root(pod)["spec"]["subdomain"].string("SERVICE");
      return {error, "missing-service", service.name + " is a Pod, and there is no Service of that name",
              fmt::format("a pod is named under its Service: {}.{}", service.name, subdomain)};
    }
    if (const auto creator = unsimulated_creator(index_, service); creator && index_.governed_by(service).empty())
      return cannot_know(*creator);
    return {error, "missing-service", "there is no Service " + service.to_string(),
            fix_for_missing_service(index_, service)};
  }

  std::optional<Finding> to_all_pods(const Key& service) {
    for (const Ref& workload : index_.workloads()) {
      if (const auto set = NumberedPods::of(snapshot_, workload); set && set->service.text() == service.name)
        to_set(*set);
    }
    for (const Finding& finding : result_.remarks) {
      if (finding.code == "selector-misses" || finding.code == "external-name-is-address") return finding;
    }
    const watch::PackedDocument* object = snapshot_.find({Kind::service, service});
    if (object == nullptr || watch::service_from_json(*object).type != watch::Service::Type::headless ||
        count_ready(service, "") > 0)
      return std::nullopt;
    const watch::Service view = watch::service_from_json(*object);
    for (const Ref& pod : snapshot_.all(Kind::pod, service.ns)) {
      const watch::Pod state = watch::pod_from_json(*snapshot_.find(pod));
      if (!watch::selects(view, state.labels)) continue;
      if (state.subdomain == service.name) return check_pod(snapshot_, pod, service);
      return about(
          snapshot_, pod, "",
          {error, "not-ready", "like every pod of the Service, it is not ready", "see why with kubectl describe pod"});
    }
    return without_pods(service, view);
  }

  void to_set(const NumberedPods& set) {
    const bool is_job = set.workload.kind == Kind::job;
    link(set.workload, fmt::format("has {} {} and {} {}", set.count, is_job ? "completions" : "replicas",
                                   is_job ? "subdomain" : "serviceName", quote(set.service.text())));
    remark(check_workload(index_, set.workload));
  }

  Finding named_elsewhere(const NumberedPods& set, const Key& service) const {
    const bool is_job = set.workload.kind == Kind::job;
    const std::string_view field = is_job ? "subdomain" : "serviceName";
    return about(snapshot_, set.workload, set.service.path(),
                 {error, is_job ? "wrong-subdomain" : "wrong-service-name",
                  fmt::format("its {} is {}, so its pods have no names under {}", field, quote(set.service.text()),
                              service.name),
                  fmt::format("ask under its own Service, or recreate it with {}: {}", field, service.name)});
  }

  /// There must be at least one pod. A Job's failed pod and its replacement share a hostname, so one sound pod is
  /// enough.
  std::optional<Finding> to_pods(const std::vector<Ref>& pods, const std::string& host, const Key& service) {
    std::optional<Finding> fault;
    for (const Ref& pod : pods) {
      std::optional<Finding> own = check_pod(snapshot_, pod, service);
      if (const std::string hostname = snapshot_.root(pod)["spec"]["hostname"].string(); !own && hostname != host) {
        own = about(snapshot_, pod, "spec.hostname",
                    {error, "no-such-member", "its name in DNS is its hostname, " + hostname,
                     fmt::format("ask for {}.{}", hostname, service.name)});
      }
      if (own) {
        if (!fault || fault->code == "finished") fault = std::move(own);
        continue;
      }
      link(pod, "is selected, and has its name");
      if (const auto trouble = check_health(snapshot_, pod, watch::pod_from_json(snapshot_.root(pod))))
        remark({*trouble});
      count_ready(service, host, pod.key.name);
      return std::nullopt;
    }
    return fault;
  }

  std::optional<Finding> to_host(const std::string& host, const Key& service) {
    const auto ordinal = watch::Ordinal::of(host);
    const auto set = NumberedPods::named(snapshot_, {service.ns, host}, service.name);
    if (set) {
      to_set(*set);
      if (set->service.text() != service.name) return named_elsewhere(*set, service);
    }

    Labels hostnames;
    std::vector<Ref> pods;
    for (const Ref& pod : snapshot_.all(Kind::pod, service.ns)) {
      if (hostnames.emplace_back(snapshot_.root(pod)["spec"]["hostname"].text(pod.key.name)) == host ||
          pod.key.name == host)
        pods.push_back(pod);
    }
    if (!pods.empty()) return to_pods(pods, host, service);
    if (count_ready(service, host) > 0) return std::nullopt;
    if (listed_)
      return Finding{error, "not-ready", host + " is in an EndpointSlice, but is not ready",
                     "see why its pod is not ready, or set publishNotReadyAddresses on the Service"};
    if (set && !snapshot_.hidden.contains(Kind::pod)) return explain_absence(*set, ordinal->number);
    if (const auto other = unsimulated_backend(index_, service, view_of(service))) return cannot_know(*other);
    hostnames.insert(hostnames.end(), slice_hostnames_.begin(), slice_hostnames_.end());
    // Another ordinal of the same StatefulSet is a different pod, so it is never suggested as a correction.
    const size_t siblings = std::erase_if(hostnames, [&](const std::string& other) {
      const auto theirs = watch::Ordinal::of(other);
      return ordinal && theirs && theirs->set == ordinal->set;
    });
    if (siblings > 0) {
      return Finding{error, "no-such-member", fmt::format("there are pods of {}, but no {}", ordinal->set, host),
                     "it may be outside the replica range, or not created yet; that cannot be told without seeing the "
                     "StatefulSet and its Pods"};
    }
    const std::string meant = nearest(host, hostnames);
    return Finding{error, "no-such-member", "no pod or endpoint has the hostname " + host,
                   meant.empty() ? "list the members with: rollcall peers" : "did you mean " + meant + "?"};
  }

  /// Counts the ready endpoints in the Service's slices, or only those of `host` if that is not empty.
  int count_ready(const Key& service, std::string_view host, std::string_view pod = {}) {
    int ready = 0;
    for (const Ref& ref : snapshot_.all(Kind::endpoint_slice, service.ns)) {
      if (snapshot_.root(ref)["metadata"]["labels"][watch::label::service_name].text() != service.name) continue;
      const int before = ready;
      const watch::EndpointSlice slice = watch::slice_from_json(*snapshot_.find(ref));
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        slice_hostnames_.emplace_back(endpoint.hostname);
        if (!host.empty() && endpoint.hostname != host) continue;
        // A slice that lags may still list the previous pod with this hostname.
        if (!pod.empty() && !endpoint.pod_name.empty() && endpoint.pod_name != pod) continue;
        listed_ = true;
        ready += endpoint.ready ? 1 : 0;
      }
      if (ready > before) link(ref, host.empty() ? fmt::format("lists {} ready", ready - before) : "lists it as ready");
    }
    return ready;
  }

  const Snapshot& snapshot_;
  diagnosis::SnapshotIndex index_;
  Explanation& result_;
  Labels slice_hostnames_;
  bool listed_ = false;
};

}  // namespace

std::optional<Finding> walk(const Snapshot& snapshot, const Labels& labels, Explanation& result) {
  result.service = {labels.back(), labels[labels.size() - 2]};
  return Walk(snapshot, labels.back(), result)
      .from({labels.begin(), labels.end() - 2}, {Kind::service, *result.service});
}

}  // namespace rollcall::explanation
