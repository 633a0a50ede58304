#include "cli/explain/explanation.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cli/explain/walk.hpp"
#include "diagnosis/snapshot/unsimulated.hpp"
#include "dns/wire/reverse.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::explanation {
namespace {

using dns::Type;
using enum Finding::Severity;
using Labels = std::vector<std::string>;

constexpr std::string_view absent = "NXDOMAIN";

Labels labels_of(const dns::Name& name) {
  const std::string text = name.to_text();
  const auto words = split(text, ".");
  return {words.begin(), words.end()};
}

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

/// Whether a name that does not resolve in the cluster was probably meant to.
bool is_meant_for_cluster(const Snapshot& snapshot, const Labels& labels, const std::string& ns) {
  if (labels.size() == 1 || std::ranges::count(labels, "svc") > 0) return true;
  // A short top-level domain is often one letter from a namespace or a Service.
  constexpr std::array common{"com", "org", "net", "io", "dev", "app", "ai", "co", "edu", "gov", "cloud", "internal"};
  const bool is_common = std::ranges::count(common, labels.back()) > 0;
  const auto first = watch::Ordinal::of(labels.front());
  // No top-level domain has a hyphen, apart from the internationalised ones (RFC 5890).
  if (labels.back().find('-') != std::string::npos && !labels.back().starts_with("xn--")) return true;
  // This has the form POD-N.SERVICE, and does not end in a country's code.
  if (first && labels.size() == 2 && labels.back().size() > 2 && !is_common) return true;
  const diagnosis::UnsimulatedIndex unsimulated(snapshot);
  if (!is_common && (unsimulated.creator({ns, labels.front()}) || unsimulated.creator({labels.back(), labels.front()})))
    return true;
  return std::ranges::any_of(snapshot.objects, [&](const auto& entry) {
    const auto& [kind, key] = entry.first;
    if ((kind == Kind::stateful_set || kind == Kind::job) && first && first->set == key.name) return !is_common;
    if (kind != Kind::service) return false;
    if (is_common) return key.ns == labels.back() && !nearest(labels[labels.size() - 2], {key.name}).empty();
    return key.ns == labels.back() || key.name == labels.back() || !nearest(labels.back(), {key.ns, key.name}).empty();
  });
}

/// Diagnoses a name that has a Service's name where its namespace should be, which is before `svc` or at the end.
std::optional<Finding> find_missing_namespace(const Snapshot& snapshot, Labels labels, const std::string& ns,
                                              const std::string& domain) {
  const auto svc = std::find(labels.begin() + 1, labels.end(), "svc");
  const bool is_short = svc == labels.end();
  labels.erase(svc, labels.end());
  // The label may be that of a namespace called svc.
  if (!is_short && snapshot.find({Kind::service, {"svc", labels.back()}}) != nullptr) return std::nullopt;
  const bool may_be_namespace = !snapshot.all(Kind::service, labels.back()).empty() ||
                                snapshot.find({Kind::namespace_object, {"", labels.back()}}) != nullptr;
  if (labels.size() > 1 && may_be_namespace) return std::nullopt;
  Labels namespaces;
  for (const Ref& service : snapshot.all(Kind::service)) {
    if (service.key.name == labels.back()) namespaces.push_back(service.key.ns);
  }
  const bool is_own = std::ranges::count(namespaces, ns) > 0;
  if (namespaces.empty() || (is_short && is_own)) return std::nullopt;
  if (is_own) namespaces = {ns};
  std::string fix = fmt::format("ask for {}.{}.svc.{}", join(labels, "."), namespaces.front(), domain);
  if (namespaces.size() > 1)
    fix += fmt::format(", or the same in another of the {} namespaces that have one", namespaces.size());
  if (!is_short) return Finding{error, "wrong-namespace", "it lacks the namespace, which belongs before svc", fix};
  return Finding{
      error, "missing-service",
      fmt::format("there is no Service {}/{}, but there is one in namespace {}", ns, labels.back(), namespaces.front()),
      fix + "; or, if the pod that asks is in that namespace, give -n"};
}

/// Decides which name was meant, and returns what is wrong with it, if anything is.
std::optional<Finding> examine(const Snapshot& snapshot, const dns::Name& given, const std::string& ns,
                               const dns::Name& zone, Explanation& result) {
  Labels labels = labels_of(given);
  const auto svc = std::find(labels.begin() + std::min<ptrdiff_t>(2, std::ssize(labels)), labels.end(), "svc");
  const Labels suffix(svc, labels.end());
  labels.erase(svc, labels.end());
  const std::string domain = zone.view().to_host_text();

  if (dns::is_reverse(given))
    return Finding{error, "no-such-address", "no Service or ready endpoint has this address",
                   "run rollcall explain with the pod's own name to see why"};
  if (const auto pods = dns::Name::parse("pod." + domain); pods && given.view().is_within(*pods)) {
    return Finding{error, "no-such-address", "the Corefile's `pods` option gives no such name",
                   "ask for A-B-C-D.NAMESPACE.pod." + domain +
                       ", which needs `pods insecure`, or `pods verified` and a pod there with that address"};
  }
  if (auto fault = find_missing_namespace(snapshot, labels_of(given), ns, domain)) {
    // A short name is answered by the cluster only as the search list completes it.
    if (!given.view().is_within(zone)) {
      const bool has_svc = std::ranges::count(labels_of(given), "svc") > 0;
      result.name = dns::Name::parse(given.to_text() + (has_svc ? "" : ns + ".svc.") + domain).value_or(given);
    }
    return fault;
  }
  if (suffix.empty() && given.view().is_within(zone)) {
    return Finding{error, "not-a-service-name", "it lacks the label svc, or a Service's name before that",
                   "names have the form [POD.]SERVICE.NAMESPACE.svc." + domain};
  }
  if (suffix.empty()) complete(snapshot, labels, ns);
  const std::string meant = join(labels, ".") + ".svc." + domain;
  if (suffix.size() > 1 && dns::Name::parse(meant) != given)
    return Finding{error, "wrong-zone", "it is not in the cluster's zone, " + domain,
                   "ask for " + meant + ", or give the right --zone"};
  result.name = dns::Name::parse(meant).value_or(given);
  return walk(snapshot, labels, result);
}

struct Lookup {
  OfflineServer::Result route;
  bool has_records = false;
  /// Some of the records are not CNAMEs.
  bool has_data = false;
  Labels answer;

  Lookup(const OfflineServer& server, const dns::Name& name, const Asker& asker)
      : answer(describe_name(name, [&](dns::NameView asked, Type type) {
          OfflineServer::Result result = server.ask(asked, type, asker.address);
          if (route.block.empty()) route = result;
          has_records |= !result.answer.records.empty();
          has_data |=
              std::ranges::any_of(result.answer.records, [](const auto& record) { return record.type != Type::cname; });
          return result.answer;
        })) {}

  std::string outcome() const { return route.is_forwarded ? "forwarded" : has_records ? "found" : answer.front(); }
};

/// Whether the name is in a `multicluster` zone. ServiceImports are not read here, so those zones give SERVFAIL.
bool is_imported(const OfflineServer::Result& route) {
  return route.scope != nullptr && route.scope->has_imports && route.answer.rcode == dns::Rcode::server_failure;
}

/// Why the cluster's zone gives NXDOMAIN for `asked`. `fault` is what the objects alone show.
Finding diagnose_nxdomain(const Snapshot& snapshot, const Explanation& result, const dns::Name& asked,
                          std::optional<Finding> fault) {
  const Scope* scope = result.route.scope;
  if (is_imported(result.route))
    return {error, "unknown", "it is in a `multicluster` zone, and ServiceImports are not read",
            "ask a server, with --server"};
  if (scope != nullptr && result.service) {
    const bool of_endpoint = asked.view().first_label() != result.service->name;
    if (auto left_out = scope->why_left_out(snapshot, *result.service, of_endpoint)) return *left_out;
  }
  if (!fault) {
    return {error, "unknown", "nothing is wrong with the objects that could be read",
            "try again, or with permission to list Services, Pods and EndpointSlices"};
  }
  if (scope != nullptr && dns::is_reverse(asked) && scope->leaves_anything_out())
    fault->cause += ", among those that the Corefile serves";
  return *fault;
}

/// Whether the same server block would give a fuller answer if `isolate` hid nothing.
bool is_hidden(const OfflineServer& server, const dns::Name& name, const Lookup& lookup) {
  const Lookup open(server, name, {.address = OfflineServer::unrestricted_client()});
  const auto exists = [](const Lookup& each) {
    return !each.route.is_forwarded && each.route.answer.rcode == dns::Rcode::no_error;
  };
  const bool is_denied = lookup.route.is_forwarded || lookup.route.answer.rcode == dns::Rcode::name_error;
  return open.route.block == lookup.route.block &&
         (open.route.directive == "kubernetes" || open.route.directive == "k8s_external") &&
         ((exists(open) && is_denied) || (exists(lookup) && open.has_data && !lookup.has_data));
}

/// Returns nothing unless another pod has the same address as the asking pod.
std::optional<Finding> diagnose_shared_address(const Snapshot& snapshot, const Asker& asker) {
  Labels owners;
  for (const Ref& ref : snapshot.all(Kind::pod)) {
    const watch::Pod pod = watch::pod_from_json(*snapshot.find(ref));
    if (pod.holds_addresses() && std::ranges::count(pod.addresses, asker.address) > 0)
      owners.push_back(ref.key.to_string());
  }
  if (asker.is_on_host_network || owners.size() < 2) return std::nullopt;
  return Finding{error, "other-tenant",
                 fmt::format("pods {} have the same address, {}, so with `isolate` they see only shared names",
                             join(owners, " and "), asker.address.to_string()),
                 "delete the one that no longer runs, and remove any finalizer that keeps it"};
}

/// Says why `isolate` hides the Service of the name, or of the reverse name's address, from the asking pod.
std::optional<Finding> diagnose_isolation(const Snapshot& snapshot, const dns::Name& asked, const Explanation& result,
                                          const Asker& asker) {
  if (auto finding = diagnose_shared_address(snapshot, asker)) return finding;
  if (result.service && snapshot.find({Kind::service, *result.service}) != nullptr)
    return diagnosis::why_hidden(snapshot, asker.client(), *result.service);

  const auto subnet = dns::is_reverse(asked) ? dns::subnet_of_reverse_name(asked) : std::nullopt;
  if (!subnet) return std::nullopt;
  for (const Ref& ref : snapshot.all(Kind::service)) {
    if (std::ranges::count(watch::service_from_json(*snapshot.find(ref)).cluster_ips, subnet->address) > 0)
      return diagnosis::why_hidden(snapshot, asker.client(), ref.key);
  }
  for (const Ref& ref : snapshot.all(Kind::endpoint_slice)) {
    const watch::EndpointSlice slice = watch::slice_from_json(*snapshot.find(ref));
    for (const watch::Endpoint& endpoint : slice.endpoints) {
      if (endpoint.address == subnet->address)
        return diagnosis::why_hidden(snapshot, asker.client(), {ref.key.ns, slice.service});
    }
  }
  return std::nullopt;
}

void remark_on_observed_isolation(const Snapshot& snapshot, const Asker& asker, Explanation& result) {
  if (!snapshot.isolation.only_observes || !result.service) return;
  if (auto finding = diagnosis::why_hidden(snapshot, asker.client(), *result.service))
    result.remarks.push_back(std::move(*finding));
}

/// Tries each name in turn. Returns whether one has records, which is then the result's name.
bool search(const OfflineServer& server, const std::vector<dns::Name>& candidates, const Asker& asker,
            Explanation& result) {
  for (const dns::Name& candidate : candidates) {
    result.search.push_back({candidate, Lookup(server, candidate, asker).outcome()});
    if (result.search.back().outcome != "found") continue;
    result.name = candidate;
    return true;
  }
  return false;
}

}  // namespace

dns::Name name_or_reverse(const std::string& name) {
  const auto address = Address::parse(name);
  const auto given = address ? dns::reverse_name(*address) : dns::Name::parse(name);
  if (!given && name.find("..") != std::string::npos)
    throw InputError(quote(name) + " has an empty label; is a variable, such as the namespace's, not set?");
  if (!given || given->view().is_root()) throw InputError(quote(name) + " is not a domain name");
  return *given;
}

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
      // Omit what may differ between correct servers: TTLs, SRV weights, and the records of a CNAME's target.
      const std::string text = dns::to_text(record.view());
      const auto words = split(text, " ");
      if (record.owner == name)
        lines.insert(fmt::format("{} {}{}", words.at(3), record.type == Type::srv ? std::string(words.at(6)) + " " : "",
                                 words.back()));
    }
  }
  return lines.empty() ? std::vector<std::string>{"no records"} : std::vector(lines.begin(), lines.end());
}

Explanation explain(const Snapshot& snapshot, const OfflineServer& server, const std::string& name, const Asker& asker,
                    const dns::Name& zone) {
  const dns::Name given = name_or_reverse(name);
  Explanation result{given};
  const bool is_for_cluster = dns::is_reverse(given) || given.view().is_within(zone) ||
                              is_meant_for_cluster(snapshot, labels_of(given), asker.ns);
  if (!asker.search.uses_cluster_dns) {
    result.route.is_forwarded = !is_for_cluster;
    if (is_for_cluster)
      result.fault = {error, "dns-policy", "that pod asks its node's resolver, which knows no cluster names",
                      "set dnsPolicy: ClusterFirst, or ClusterFirstWithHostNet with hostNetwork"};
    return result;
  }

  const bool is_found =
      search(server, dns::is_reverse(given) ? std::vector{given} : asker.search.candidates(name), asker, result);
  std::optional<Finding> fault;
  if (!is_found && is_for_cluster) fault = examine(snapshot, given, asker.ns, zone, result);

  const Lookup lookup(server, result.name, asker);
  result.route = lookup.route;
  // Check the name that the cluster zone is really asked for, after any rewrite.
  const dns::Name asked = lookup.route.rewritten_name.value_or(result.name);
  if ((is_found || lookup.route.rewritten_name) && lookup.route.directive == "kubernetes") {
    Explanation inner{asked};
    fault = examine(snapshot, asked, asker.ns, zone, inner);
    result.links = std::move(inner.links);
    result.remarks = std::move(inner.remarks);
    result.service = std::move(inner.service);
  }
  if (is_found) remark_on_observed_isolation(snapshot, asker, result);
  if (snapshot.isolation.hides_names() && is_hidden(server, result.name, lookup)) {
    result.route.is_forwarded = false;
    if (!lookup.route.is_forwarded) result.answer = lookup.answer;
    result.fault =
        diagnose_isolation(snapshot, asked, result, asker)
            .value_or(
                Finding{error, "other-tenant",
                        fmt::format("it leads to a name that `isolate` hides from that pod of namespace {}", asker.ns),
                        fmt::format("give both namespaces the same value of {}, or share the Service",
                                    snapshot.isolation.label)});
    return result;
  }
  if (lookup.route.is_forwarded) {
    if (!dns::is_reverse(given)) result.fault = fault;
    return result;
  }

  const bool lacks_permissions =
      snapshot.hidden.contains(Kind::service) ||
      (snapshot.hidden.contains(Kind::endpoint_slice) && snapshot.hidden.contains(Kind::pod));
  const bool exists = lookup.route.answer.rcode == dns::Rcode::no_error;
  if (exists || (!lacks_permissions && !is_imported(lookup.route))) result.answer = lookup.answer;
  if (exists && lookup.has_records && !is_found) {
    result.fault = {error, "not-searched", "the client's search list never leads to this name", "ask for it in full"};
  } else if (!exists && lookup.route.directive != "kubernetes" && !lookup.route.rewritten_name) {
    result.fault = {error, "not-answered", "the Corefile gives " + lookup.answer.front(),
                    "see the block and the directive above"};
  } else if (!exists) {
    result.fault = diagnose_nxdomain(snapshot, result, asked, std::move(fault));
    if (result.fault->code == not_simulated) result.answer.clear();
  }
  return result;
}

}  // namespace rollcall::explanation
