// Mistakes that keep pods from finding each other although every DNS record is correct.
#include <algorithm>

#include <fmt/format.h>

#include "diagnosis/mentions/mentions.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/snapshot/numbered_pods.hpp"
#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::diagnosis {
namespace {

using enum Finding::Severity;

/// Linux's HOST_NAME_MAX.
constexpr size_t longest_host_name = 64;

bool allows_dns(const Field& egress_rule, const std::string& ns) {
  const auto is_dns = [](const Field& port) {
    if (port["protocol"].text("TCP") != "UDP") return false;
    if (!port["port"].present() || port["port"].is_text()) return true;
    return port["port"].count() <= 53 && port["endPort"].count(port["port"].count()) >= 53;
  };
  const auto may_be_dns = [&](const Field& peer) {
    return peer["namespaceSelector"].present() || peer["ipBlock"].present() || ns == "kube-system";
  };
  const std::vector<Field> ports = egress_rule["ports"].items();
  const std::vector<Field> peers = egress_rule["to"].items();
  return (ports.empty() || std::ranges::any_of(ports, is_dns)) &&
         (peers.empty() || std::ranges::any_of(peers, may_be_dns));
}

/// If egress NetworkPolicies select these pods and none of them allows DNS, returns one of them.
std::optional<Ref> find_blocking_policy(const SnapshotIndex& index, const Ref& workload) {
  const watch::Labels labels = index.labels_of(workload);
  std::optional<Ref> blocking;
  for (const Ref& policy : index.policies_for(workload.key.ns, labels)) {
    const Field spec = index.snapshot().root(policy)["spec"];
    const std::vector<Field> types = spec["policyTypes"].items();
    const std::vector<Field> rules = spec["egress"].items();
    const bool limits = types.empty()
                            ? !rules.empty()
                            : std::ranges::any_of(types, [](const Field& type) { return type.text() == "Egress"; });
    if (!limits || !spec["podSelector"].selector().matches(labels)) continue;
    if (std::ranges::any_of(rules, [&](const Field& rule) { return allows_dns(rule, policy.key.ns); }))
      return std::nullopt;
    blocking = policy;
  }
  return blocking;
}

std::optional<Finding> check_dns_policy(const Field& pod_spec) {
  if (uses_cluster_dns(pod_spec)) return std::nullopt;
  const std::string_view policy = pod_spec["dnsPolicy"].text("ClusterFirst");
  if (policy == "ClusterFirst") {
    return Finding{warning, "dns-policy",
                   "with hostNetwork its pods ask the node's resolver, which knows no cluster names",
                   "set dnsPolicy: ClusterFirstWithHostNet"};
  }
  if (policy == "Default") {
    return Finding{warning, "dns-policy",
                   "under dnsPolicy: Default its pods ask the node's resolver, which knows no cluster names",
                   "set dnsPolicy: ClusterFirst, or ClusterFirstWithHostNet with hostNetwork"};
  }
  return Finding{
      warning, "dns-policy",
      "under dnsPolicy: None its search list has no cluster domain, so its pods may not resolve cluster names",
      "in dnsConfig, name the cluster's DNS, and search NAMESPACE.svc.cluster.local"};
}

/// Returns a pod with a higher ordinal that the first pod's configuration names, or "".
std::string find_later_member(const Ref& set, const Field& spec, const std::vector<Mention>& mentions) {
  for (const Mention& mention : mentions) {
    const auto ordinal = watch::Ordinal::of(mention.labels[0]);
    if (ordinal && ordinal->set == set.key.name && ordinal->number > spec["ordinals"]["start"].count() &&
        mention.labels.size() > 1 && mention.labels[1] == spec["serviceName"].text())
      return mention.labels[0];
  }
  return "";
}

void check_set(const Snapshot& snapshot, const Ref& ref, const std::vector<Mention>& mentions, Findings& findings) {
  const Field spec = snapshot.root(ref)["spec"];
  const Field pod_spec = spec["template"]["spec"];
  const int replicas = spec["replicas"].count(1);
  const std::string longest = fmt::format("{}-{}.{}.{}.svc.{}", ref.key.name,
                                          int64_t{spec["ordinals"]["start"].count()} + std::max(replicas, 1) - 1,
                                          spec["serviceName"].text(), ref.key.ns, snapshot.zone());
  if (pod_spec["setHostnameAsFQDN"].flag() && longest.size() > longest_host_name) {
    findings.push_back(about(snapshot, ref, pod_spec["setHostnameAsFQDN"].path(),
                             {warning, "hostname-too-long",
                              fmt::format("{} has {} characters, and the kernel allows {}, so that pod never starts",
                                          longest, longest.size(), longest_host_name),
                              "shorten the names, or leave out setHostnameAsFQDN"}));
  }
  const bool is_probed = std::ranges::any_of(pod_spec["containers"].items(),
                                             [](const Field& each) { return each["readinessProbe"].present(); });
  const std::string later = find_later_member(ref, spec, mentions);
  if (replicas > 1 && is_probed && !later.empty() && spec["podManagementPolicy"].text() != "Parallel") {
    findings.push_back(about(
        snapshot, ref, "spec.podManagementPolicy",
        {warning, "ordered-quorum",
         fmt::format("its first pod's configuration names {}, which under OrderedReady is not created until the first "
                     "is ready. If readiness needs a quorum, the first pod never becomes ready",
                     later),
         "set podManagementPolicy: Parallel"}));
  }
}

}  // namespace

bool uses_cluster_dns(const Field& pod_spec) {
  const std::string_view policy = pod_spec["dnsPolicy"].text("ClusterFirst");
  if (policy == "None") {
    return std::ranges::any_of(pod_spec["dnsConfig"]["searches"].items(), [](const Field& domain) {
      return domain.text().find("svc.") != std::string_view::npos;
    });
  }
  return policy != "Default" && (policy == "ClusterFirstWithHostNet" || !pod_spec["hostNetwork"].flag());
}

Findings check_resolver(const SnapshotIndex& index, const Ref& workload) {
  const Snapshot& snapshot = index.snapshot();
  Findings findings;
  const Field pod_spec = template_of(snapshot, workload)["spec"];
  const std::vector<Mention> mentions = mentions_of_workload(snapshot, workload);
  const bool has_names =
      workload.kind == Kind::stateful_set && !snapshot.root(workload)["spec"]["serviceName"].text().empty();
  if (has_names) check_set(snapshot, workload, mentions, findings);

  const auto is_full_name = [](const Mention& mention) {
    return mention.labels.size() > 2 && std::ranges::count(mention.labels, "svc") > 0;
  };
  const auto numbered = NumberedPods::of(snapshot, workload);
  const bool has_peers = numbered && !numbered->service.text().empty() && numbered->count > 1;
  if (!has_peers && std::ranges::none_of(mentions, is_full_name)) return findings;
  if (const auto finding = check_dns_policy(pod_spec)) {
    findings.push_back(about(snapshot, workload,
                             pod_spec[pod_spec["dnsPolicy"].present() ? "dnsPolicy" : "hostNetwork"].path(), *finding));
  } else if (const auto policy =
                 pod_spec["hostNetwork"].flag() ? std::nullopt : find_blocking_policy(index, workload)) {
    findings.push_back(
        about(snapshot, *policy, "spec",
              {warning, "dns-blocked",
               fmt::format("it keeps the pods of {} from asking DNS, unless a policy elsewhere allows that",
                           workload.to_string()),
               "allow egress to kube-system on port 53, over UDP and TCP"}));
  }
  return findings;
}

}  // namespace rollcall::diagnosis
