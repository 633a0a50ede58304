#include "cli/explain/walk.hpp"

#include "base/text.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::explanation {
namespace {

using enum Finding::Severity;
using Labels = std::vector<std::string>;
using watch::Field;
using watch::Key;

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
    return about(snapshot_, service, "spec.ports",
                 {error, "no-such-port", "it has no port or pod for " + quote(join(prefix, ".")),
                  "ask for HOSTNAME.SERVICE or _PORTNAME._tcp.SERVICE"});
  }

 private:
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
    return {error, "missing-service", "there is no Service " + service.to_string(),
            fix_for_missing_service(index_, service)};
  }

  std::optional<Finding> to_all_pods(const Key& service) {
    for (const Ref& set : snapshot_.all(Kind::stateful_set, service.ns)) {
      if (snapshot_.root(set)["spec"]["serviceName"].text() == service.name) to_set(set);
    }
    for (const Finding& finding : result_.remarks) {
      if (finding.code == "selector-misses" || finding.code == "external-name-is-address") return finding;
    }
    const watch::Json* object = snapshot_.find({Kind::service, service});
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
    return about(
        snapshot_, {Kind::service, service}, "spec.selector",
        {error, "no-endpoints",
         "it has no ready endpoints: its selector (" + view.selector.to_string() + ") matches no pod that we can see",
         "start its pods, or correct the selector"});
  }

  void to_set(const Ref& set) {
    const Field spec = snapshot_.root(set)["spec"];
    link(set, fmt::format("has {} replicas and serviceName {}", spec["replicas"].count(1),
                          quote(spec["serviceName"].text())));
    remark(check_workload(index_, set));
  }

  std::optional<Finding> to_host(const std::string& host, const Key& service) {
    const auto ordinal = watch::Ordinal::of(host);
    const Ref set{Kind::stateful_set, {service.ns, std::string(ordinal ? ordinal->set : "")}};
    if (snapshot_.find(set) != nullptr) {
      to_set(set);
      if (const std::string_view service_name = snapshot_.root(set)["spec"]["serviceName"].text();
          service_name != service.name) {
        return about(snapshot_, set, "spec.serviceName",
                     {error, "wrong-service-name",
                      fmt::format("its serviceName is {}, so its pods have no names under {}", quote(service_name),
                                  service.name),
                      fmt::format("ask under its own Service, or recreate it with serviceName: {}", service.name)});
      }
    }

    Labels hostnames;
    for (const Ref& pod : snapshot_.all(Kind::pod, service.ns)) {
      if (hostnames.emplace_back(snapshot_.root(pod)["spec"]["hostname"].text(pod.key.name)) != host &&
          pod.key.name != host)
        continue;
      if (auto fault = check_pod(snapshot_, pod, service)) return fault;
      link(pod, "is selected, and has its name");
      if (const auto trouble = check_health(snapshot_, pod)) remark({*trouble});
      count_ready(service, host);
      return std::nullopt;
    }
    if (count_ready(service, host) > 0) return std::nullopt;
    if (listed_)
      return Finding{error, "not-ready", host + " is in an EndpointSlice, but is not ready",
                     "see why its pod is not ready, or set publishNotReadyAddresses on the Service"};
    if (snapshot_.find(set) != nullptr && !snapshot_.hidden.contains(Kind::pod))
      return explain_absent_ordinal(snapshot_, set, ordinal->number);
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
  int count_ready(const Key& service, std::string_view host) {
    int ready = 0;
    for (const Ref& ref : snapshot_.all(Kind::endpoint_slice, service.ns)) {
      if (snapshot_.root(ref)["metadata"]["labels"][watch::label::service_name].text() != service.name) continue;
      const int before = ready;
      const watch::EndpointSlice slice = watch::slice_from_json(*snapshot_.find(ref));
      for (const watch::Endpoint& endpoint : slice.endpoints) {
        slice_hostnames_.emplace_back(endpoint.hostname);
        if (!host.empty() && endpoint.hostname != host) continue;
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
