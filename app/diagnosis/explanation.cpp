#include "app/diagnosis/explanation.hpp"

#include "base/simulated_scheduler.hpp"
#include "base/text.hpp"
#include "dns/pipeline/responder.hpp"
#include "dns/wire/reverse.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"
#include "zones/answer/cluster_zone.hpp"
#include "zones/publish/publisher.hpp"

namespace rollcall::diagnosis {
namespace {

using dns::Type;
using enum Finding::Severity;
using Labels = std::vector<std::string>;

constexpr std::string_view absent = "NXDOMAIN";

/// The answer comes from the server's own code, so the two cannot disagree.
std::vector<std::string> answer_from(const Snapshot& snapshot, const dns::Name& name, const dns::Name& zone) {
  const auto publisher = std::make_shared<zones::Publisher>(zones::RecordOptions{.pod_records = true});
  for (const auto& [ref, object] : snapshot.objects) {
    try {
      if (has_view(ref.kind)) publisher->apply({ref, watch::object_from_json(ref.kind, *object)}, snapshot.now);
    } catch (const watch::FieldError&) {
      continue;  // As a server would.
    }
  }
  publisher->publish(snapshot.now);

  std::vector<std::unique_ptr<dns::Handler>> handlers;
  const dns::ZoneList served({zone, dns::Name::parse("in-addr.arpa").value(), dns::Name::parse("ip6.arpa").value()});
  handlers.push_back(
      std::make_unique<zones::ClusterZone>(std::shared_ptr<const zones::Catalog>(publisher, &publisher->catalog()),
                                           zones::AnswerOptions{served, zone, {}, zones::PodMode::insecure}));
  const auto router = std::make_shared<dns::Router>();
  router->add(std::make_shared<dns::Block>(dns::Block(dns::Name(), {}, std::move(handlers), {})));
  SimulatedScheduler scheduler(snapshot.now);
  dns::Responder responder({0, scheduler, Random(0)}, Log::discarding());
  return describe_name(name, [&](dns::NameView asked, Type type) {
    std::string reply(dns::max_message_size, '\0');
    reply.resize(responder.respond(router, dns::make_query(0, 0, {asked, type}, std::nullopt),
                                   {{}, dns::Transport::tcp, {}}, reply, [] { return dns::Responder::Deliver(); }));
    return dns::Answer::read({reply}, {asked, type});
  });
}

class Walk {
 public:
  Walk(const Snapshot& snapshot, Explanation& result) : snapshot_(snapshot), result_(result) {}

  /// `prefix` is what stands before the Service's name. Gives the first broken link.
  std::optional<Finding> from(const Labels& prefix, const Ref& service) {
    if (snapshot_.find(service) == nullptr && !snapshot_.hidden.contains(Kind::service)) return missing(service.key);
    if (snapshot_.find(service) != nullptr) {
      const watch::Service view = watch::service_from_json(*snapshot_.find(service));
      constexpr std::array types{"has a cluster IP", "is headless", "is an ExternalName"};
      link(service, types.at(static_cast<size_t>(view.type)));
      remark(check_service(snapshot_, service));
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
            fix_for_missing_service(snapshot_, service)};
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
    remark(check_workload(snapshot_, set));
  }

  std::optional<Finding> to_host(const std::string& host, const Key& service) {
    const auto ordinal = watch::Ordinal::of(host);
    const Ref set{Kind::stateful_set, {service.ns, std::string(ordinal ? ordinal->set : "")}};
    if (snapshot_.find(set) != nullptr) {
      to_set(set);
      if (const std::string_view governor = snapshot_.root(set)["spec"]["serviceName"].text();
          governor != service.name) {
        return about(
            snapshot_, set, "spec.serviceName",
            {error, "wrong-service-name",
             fmt::format("its serviceName is {}, so its pods have no names under {}", quote(governor), service.name),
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
    const std::string meant = nearest(host, hostnames);
    return Finding{error, "no-such-member", "no pod or endpoint has the hostname " + host,
                   meant.empty() ? "list the members with: rollcall peers" : "did you mean " + meant + "?"};
  }

  /// The ready endpoints in the Service's slices, of one `host` unless that is empty.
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
  Explanation& result_;
  Labels slice_hostnames_;
  bool listed_ = false;
};

/// Makes a short name's labels end in `service, namespace`, as the search list of a pod in `ns` would.
void complete(const Snapshot& snapshot, Labels& labels, const std::string& ns) {
  const size_t count = labels.size();
  const size_t port_labels = count > 2 && labels[0].starts_with('_') ? 2 : 0;
  const bool own_service = snapshot.find({Kind::service, {ns, labels.back()}}) != nullptr;
  const bool names_namespace = !snapshot.all(Kind::service, labels.back()).empty() ||
                               snapshot.find({Kind::namespace_object, {"", labels.back()}}) != nullptr;
  const bool foreign_service =
      count >= 2 && snapshot.find({Kind::service, {labels.back(), labels[count - 2]}}) != nullptr;
  const bool ambiguous = count - port_labels == 2 && !foreign_service &&
                         (own_service || (!names_namespace && watch::Ordinal::of(labels[port_labels])));
  if (count - port_labels == 1 || ambiguous) labels.push_back(ns);
}

}  // namespace

std::vector<std::string> describe_name(const dns::Name& name,
                                       const std::function<dns::Answer(dns::NameView, dns::Type)>& ask) {
  std::vector types{Type::a, Type::aaaa};
  if (name.view().first_label().starts_with('_')) types = {Type::srv};
  if (dns::is_reverse(name)) types = {Type::ptr};

  std::set<std::string> lines;
  for (const Type type : types) {
    const dns::Answer answer = ask(name, type);
    if (answer.rcode != dns::Rcode::no_error) return {answer.is_conclusive() ? std::string(absent) : answer.failure};
    for (const dns::OwnedRecord& record : answer.records) {
      // Less what servers rightly differ in: TTLs, SRV weights, and what an alias leads to.
      const std::string text = dns::to_text(record.view());
      const auto words = split(text, " ");
      if (record.owner == name)
        lines.insert(fmt::format("{} {}{}", words.at(3), record.type == Type::srv ? std::string(words.at(6)) + " " : "",
                                 words.back()));
    }
  }
  return lines.empty() ? std::vector<std::string>{"no records"} : std::vector(lines.begin(), lines.end());
}

Explanation explain(const Snapshot& snapshot, const std::string& name, const std::string& ns, const dns::Name& zone) {
  const auto address = Address::parse(name);
  const auto given = address ? dns::reverse_name(*address) : dns::Name::parse(name);
  if (!given || given->view().is_root()) throw InputError(quote(name) + " is not a domain name");
  Explanation result{*given};

  const std::string text = given->to_text();
  const auto words = split(text, ".");
  Labels labels(words.begin(), words.end());
  const auto svc = std::find(labels.begin() + std::min<ptrdiff_t>(2, std::ssize(labels)), labels.end(), "svc");
  const Labels suffix(svc, labels.end());
  labels.erase(svc, labels.end());

  std::optional<Finding> fault;
  if (dns::is_reverse(*given)) {
    fault = {error, "no-such-address", "no Service or ready endpoint has this address",
             "explain the pod's own name to see why"};
  } else if (suffix.empty() && given->view().is_within(zone)) {
    fault = {error, "not-a-service-name", "it lacks the label svc, or a Service's name before that",
             "names have the form [POD.]SERVICE.NAMESPACE.svc." + zone.view().to_host_text()};
  } else {
    if (suffix.empty()) complete(snapshot, labels, ns);
    const std::string meant = join(labels, ".") + ".svc." + zone.view().to_host_text();
    if (suffix.size() > 1 && dns::Name::parse(meant) != given) {
      fault = {error, "wrong-zone", "it is not in the cluster's zone, " + zone.view().to_host_text(),
               "ask for " + meant + ", or give the right --zone"};
    } else {
      result.name = dns::Name::parse(meant).value_or(*given);
      fault =
          Walk(snapshot, result)
              .from({labels.begin(), labels.end() - 2}, {Kind::service, {labels.back(), labels[labels.size() - 2]}});
    }
  }

  const bool blind = snapshot.hidden.contains(Kind::service) ||
                     (snapshot.hidden.contains(Kind::endpoint_slice) && snapshot.hidden.contains(Kind::pod));
  const auto answer = result.name.view().is_within(zone) || dns::is_reverse(result.name)
                          ? answer_from(snapshot, result.name, zone)
                          : Labels{std::string(absent)};
  if (answer.front() != absent) {
    result.answer = answer;
    return result;
  }
  if (!blind) result.answer = answer;
  result.fault = fault.value_or(Finding{error, "unknown", "no fault shows in what can be read",
                                        "try again, or with the right to list Services, Pods and EndpointSlices"});
  return result;
}

}  // namespace rollcall::diagnosis
