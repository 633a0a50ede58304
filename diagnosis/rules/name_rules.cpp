// Mistakes in the cluster names that objects mention. A name may belong to something outside the snapshot, so it is
// reported only if it resembles a name inside.
#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "diagnosis/mentions/name_typos.hpp"
#include "diagnosis/rules.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

struct ClusterName {
  /// Empty for the Service's own name.
  std::string host;
  Key service;
  /// True if the name has the label `svc`, so that it is certainly meant for the cluster.
  bool is_full;
};

std::optional<ClusterName> as_cluster_name(const std::vector<std::string>& labels, const std::string& own_ns) {
  const auto svc = std::ranges::find(labels, "svc");
  const auto before = svc - labels.begin();
  if (!std::ranges::all_of(labels, watch::is_dns_label)) return std::nullopt;
  if (svc == labels.end()) {
    if (labels.size() < 2 || labels.size() > 3 || !watch::Ordinal::of(labels[0])) return std::nullopt;
    return ClusterName{labels[0], {labels.size() == 3 ? labels[2] : own_ns, labels[1]}, false};
  }
  // A name in another zone may belong to another cluster.
  const std::string zone = join({svc + 1, labels.end()}, ".");
  if (before < 2 || before > 3 || (!zone.empty() && zone != "cluster.local")) return std::nullopt;
  return ClusterName{before == 3 ? labels[0] : "", {*(svc - 1), *(svc - 2)}, true};
}

/// Returns whether these pods can resolve a StatefulSet pod's short name, through their search list or hosts file.
bool resolves_bare_name(const Holder& pods, const std::string& host, const Field& set) {
  const Field spec = pods.pod_template()["spec"];
  const auto searches_service = [&](const Field& domain) {
    return domain.text().starts_with(set["serviceName"].string() + ".");
  };
  const auto is_alias = [&](const Field& alias) {
    return std::ranges::any_of(alias["hostnames"].items(), [&](const Field& each) { return each.text() == host; });
  };
  const bool is_only_member =
      pods.is(Kind::stateful_set) && pods.key().name == watch::Ordinal::of(host)->set && set["replicas"].count(1) <= 1;
  return is_only_member || std::ranges::any_of(spec["dnsConfig"]["searches"].items(), searches_service) ||
         std::ranges::any_of(spec["hostAliases"].items(), is_alias);
}

std::string lacks_service(const std::string& host, const Field& set) {
  return fmt::format("other pods can resolve a StatefulSet's pod only under its Service, as {}.{}", host,
                     set["serviceName"].text().empty() ? "SERVICE" : set["serviceName"].text());
}

class NameCheck {
 public:
  NameCheck(const SnapshotIndex& index, const std::vector<Holder>& holders)
      : index_(index), snapshot_(index.snapshot()) {
    for (const Holder& pods : holders) {
      unless_malformed([&] {
        for (const Holder& config_map : pods.config_maps(snapshot_)) users_[config_map.key()].push_back(pods);
      });
    }
  }

  void look_into(const Holder& holder, Findings& findings) const {
    const std::string ns = holder.key().ns;
    std::set<std::string> reported;
    Findings bare;
    int sure_hosts = 0;
    for (const Mention& mention : mentions_in(holder)) {
      if (mention.is_templated) continue;
      const std::string text = join(mention.labels, ".");
      const auto report = [&](Findings& list, const std::string& fault, std::string fix) {
        if (fault.empty() || !reported.insert(text).second) return false;
        list.push_back(
            holder.about(mention.path, {Finding::Severity::warning, "unresolvable-name",
                                        fmt::format("it mentions {}, but {}", text, fault), std::move(fix)}));
        return true;
      };
      if (mention.is_host != Mention::Host::no &&
          report(bare, fault_in_host(holder, mention.labels),
                 "add the Service's name. If this is not a host name, or each pod has its own Service, add this code "
                 "to rollcall.dev/ignore"))
        sure_hosts += mention.is_host == Mention::Host::surely ? 1 : 0;
      report(findings, fault_in(mention, ns),
             "correct the name. If it belongs to something outside these objects, add this code to "
             "rollcall.dev/ignore. If the objects will be applied to "
             "another namespace, give -n");
    }
    // One short name may be the pod's own, which its hosts file resolves. If there are two, at least one fails.
    const bool is_used = !holder.is(Kind::config_map) || users_.contains(holder.key());
    for (Finding& finding : bare) {
      if (sure_hosts > 1 && is_used) finding.severity = Finding::Severity::error;
      findings.push_back(std::move(finding));
    }
  }

 private:
  /// Returns why `POD` or `POD.NAMESPACE` does not resolve, or "". Such a name is valid if the pod has a Service of its
  /// own.
  std::string fault_in_host(const Holder& holder, const std::vector<std::string>& labels) const {
    const std::string own_ns = holder.key().ns;
    const Key name{labels.size() == 2 ? labels[1] : own_ns, labels[0]};
    const std::optional<Field> set = labels.size() <= 2 ? set_of(name.name, name.ns) : std::nullopt;
    if (!set || has_service(name) || snapshot_.hidden.contains(Kind::service)) return "";
    if (labels.size() == 2) return has_service({own_ns, labels[1]}) ? "" : lacks_service(name.name, *set);
    const auto resolves = [&](const Holder& pods) { return resolves_bare_name(pods, name.name, *set); };
    const auto users = holder.is(Kind::config_map) ? users_.find(holder.key()) : users_.end();
    const bool is_sound = users != users_.end() ? std::ranges::any_of(users->second, resolves) : resolves(holder);
    return is_sound ? "" : lacks_service(name.name, *set);
  }

  bool has_service(const Key& key) const { return snapshot_.objects.contains({Kind::service, key}); }

  /// Returns why the name is wrong, or "".
  std::string fault_in(const Mention& mention, const std::string& own_ns) const {
    if (std::string typo = typo_in(index_, mention, own_ns); !typo.empty()) return typo;
    const auto name = as_cluster_name(mention.labels, own_ns);
    return name ? fault_in(*name) : "";
  }

  std::string fault_in(const ClusterName& name) const {
    const Key& service = name.service;
    const std::optional<Field> set = set_of(name.host, service.ns);
    if (has_service(service)) return set ? fault_in_member(name, *set) : misspelt_member(name);

    if (const std::optional<Field> own = name.host.empty() ? set_of(service.name, service.ns) : std::nullopt)
      return lacks_service(service.name, *own);
    const std::string meant = index_.nearest_service(service);
    if (set && (name.is_full || !meant.empty()) && (*set)["serviceName"].text() != service.name)
      return fmt::format("the pods of that StatefulSet are named under {}", quote((*set)["serviceName"].text()));
    for (const std::string& ns : index_.namespaces_of(service.name)) {
      const std::optional<Field> there = set_of(name.host, ns);
      const bool is_near = name.is_full && !index_.has_services(service.ns) && !nearest(service.ns, {ns}).empty();
      if (is_near || (there && (*there)["serviceName"].text() == service.name))
        return fmt::format("the Service {} is in namespace {}", service.name, ns);
    }
    return meant.empty() || !name.is_full ? "" : "there is no such Service, but there is " + meant;
  }

  /// Returns the spec of the StatefulSet that has a pod named `host`.
  std::optional<Field> set_of(const std::string& host, const std::string& ns) const {
    const auto ordinal = watch::Ordinal::of(host);
    const watch::Json* set = ordinal ? snapshot_.find({Kind::stateful_set, {ns, std::string(ordinal->set)}}) : nullptr;
    return set != nullptr ? std::optional(Field(*set)["spec"]) : std::nullopt;
  }

  static std::string fault_in_member(const ClusterName& name, const Field& spec) {
    if (spec["serviceName"].text() != name.service.name)
      return fmt::format("the pods of that StatefulSet are named under {}", quote(spec["serviceName"].text()));
    const int start = spec["ordinals"]["start"].count();
    const int replicas = spec["replicas"].count(1);
    const int ordinal = watch::Ordinal::of(name.host)->number;
    // OpenKruise can skip ordinals.
    if (replicas == 0 || spec["reserveOrdinals"].present() || (ordinal >= start && ordinal - start < replicas))
      return "";
    return fmt::format("that StatefulSet's ordinals are {} to {}", start, int64_t{start} + replicas - 1);
  }

  std::string misspelt_member(const ClusterName& name) const {
    const auto ordinal = watch::Ordinal::of(name.host);
    const std::string meant = ordinal ? nearest_in(index_.governed_by(name.service), ordinal->set) : "";
    return meant.empty() ? "" : "there is no such StatefulSet, but there is " + meant;
  }

  const SnapshotIndex& index_;
  const Snapshot& snapshot_;
  /// The workloads that use each ConfigMap.
  std::map<Key, std::vector<Holder>> users_;
};

}  // namespace

Findings check_mentioned_names(const SnapshotIndex& index) {
  Findings findings;
  const std::vector<Holder> holders = Holder::all(index.snapshot());
  const NameCheck check(index, holders);
  for (const Holder& holder : holders) unless_malformed([&] { check.look_into(holder, findings); });
  return findings;
}

}  // namespace rollcall::diagnosis
