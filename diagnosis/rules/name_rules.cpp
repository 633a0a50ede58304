// Mistakes in the cluster names that objects mention. A name may belong to something outside the snapshot, so it is
// reported only if it resembles a name inside, or is a full name in a namespace whose Services are inside.
#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "diagnosis/mentions/name_typos.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/snapshot/numbered_pods.hpp"
#include "diagnosis/snapshot/unsimulated.hpp"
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

bool is_srv_name(const std::vector<std::string>& labels) {
  return labels.size() > 2 && labels[0].starts_with('_') && labels[1].starts_with('_');
}

/// Reads a name without the label `svc` as the search list of a pod in `own_ns` would.
std::optional<ClusterName> as_short_name(const SnapshotIndex& index, const Mention& mention,
                                         const std::string& own_ns) {
  const std::vector<std::string>& labels = mention.labels;
  const auto exists = [&](const Key& key) { return index.snapshot().objects.contains({Kind::service, key}); };
  if (labels.size() > 3) return std::nullopt;
  if (labels.size() == 2 && exists({labels[1], labels[0]})) return ClusterName{"", {labels[1], labels[0]}, false};
  const bool is_host = mention.is_host == Mention::Host::surely;
  if (labels.size() == 1) return is_host ? std::optional(ClusterName{"", {own_ns, labels[0]}, false}) : std::nullopt;
  const Key service{labels.size() == 3 ? labels[2] : own_ns, labels[1]};
  if (watch::Ordinal::of(labels[0]) && (exists(service) || labels.size() == 3 || !index.has_services(labels[1])))
    return ClusterName{labels[0], service, false};
  // Other dotted words are often the names of files or settings.
  if (!is_host) return std::nullopt;
  if (labels.size() == 2 && index.has_services(labels[1])) return ClusterName{"", {labels[1], labels[0]}, false};
  return exists(service) ? std::optional(ClusterName{labels[0], service, false}) : std::nullopt;
}

std::optional<ClusterName> as_cluster_name(const SnapshotIndex& index, const Mention& mention,
                                           const std::string& own_ns) {
  const std::vector<std::string>& labels = mention.labels;
  const auto svc = std::ranges::find(labels, "svc");
  const auto before = svc - labels.begin();
  if (!std::ranges::all_of(labels, watch::is_dns_label)) return std::nullopt;
  if (svc == labels.end()) return as_short_name(index, mention, own_ns);
  // A name in another zone may belong to another cluster.
  const std::string zone = join({svc + 1, labels.end()}, ".");
  if (before < 2 || before > 3 || (!zone.empty() && zone != index.snapshot().zone())) return std::nullopt;
  return ClusterName{before == 3 ? labels[0] : "", {*(svc - 1), *(svc - 2)}, true};
}

/// Returns whether these pods can resolve a numbered pod's short name, through their search list or hosts file.
bool resolves_bare_name(const Holder& pods, const std::string& host, const NumberedPods& set) {
  const Field spec = pods.pod_template()["spec"];
  const auto searches_service = [&](const Field& domain) {
    return domain.text().starts_with(set.service.string() + ".");
  };
  const auto is_alias = [&](const Field& alias) {
    return std::ranges::any_of(alias["hostnames"].items(), [&](const Field& each) { return each.text() == host; });
  };
  const bool is_only_member = pods.workload() == set.workload && set.count <= 1;
  return is_only_member || std::ranges::any_of(spec["dnsConfig"]["searches"].items(), searches_service) ||
         std::ranges::any_of(spec["hostAliases"].items(), is_alias);
}

std::string lacks_service(const std::string& host, const NumberedPods& set) {
  return fmt::format("other pods can resolve a {}'s pod only under its Service, as {}.{}", set.kind(), host,
                     set.service.text().empty() ? "SERVICE" : set.service.text());
}

std::string named_elsewhere(const NumberedPods& set) {
  if (set.service.text().empty())
    return fmt::format("that will not resolve, since {} has no {}", set.workload.to_string(), set.service.path());
  return fmt::format("the pods of that {} are named under {}", set.kind(), quote(set.service.text()));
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
    const auto set = labels.size() <= 2 ? NumberedPods::named(snapshot_, name) : std::nullopt;
    if (!set || has_service(name) || snapshot_.hidden.contains(Kind::service)) return "";
    if (labels.size() == 2) return has_service({own_ns, labels[1]}) ? "" : lacks_service(name.name, *set);
    const auto resolves = [&](const Holder& pods) { return resolves_bare_name(pods, name.name, *set); };
    const auto users = holder.is(Kind::config_map) ? users_.find(holder.key()) : users_.end();
    const bool is_sound = users != users_.end() ? std::ranges::any_of(users->second, resolves) : resolves(holder);
    return is_sound ? "" : lacks_service(name.name, *set);
  }

  bool has_service(const Key& key) const { return snapshot_.objects.contains({Kind::service, key}); }

  /// Returns why the name is wrong, or "".
  std::string fault_in(Mention mention, const std::string& own_ns) const {
    std::vector<std::string> port;
    if (is_srv_name(mention.labels)) {
      port.assign(mention.labels.begin(), mention.labels.begin() + 2);
      mention.labels.erase(mention.labels.begin(), mention.labels.begin() + 2);
      mention.is_host = Mention::Host::surely;
    }
    if (std::string typo = typo_in(index_, mention, own_ns); !typo.empty()) return typo;
    const auto name = as_cluster_name(index_, mention, own_ns);
    if (!name) return "";
    if (!has_service(name->service))
      return snapshot_.hidden.contains(Kind::service) ? "" : fault_in_service(*name, mention);
    if (mention.is_absolute && mention.is_host == Mention::Host::surely &&
        !join(mention.labels, ".").ends_with(".svc." + snapshot_.zone()))
      return "its final dot keeps the search list from completing it";
    if (!port.empty())
      return name->host.empty() ? fault_in_port(name->service, port)
                                : "a port's SRV records are under the Service's name, not a pod's";
    if (name->host.empty()) return "";
    const auto set = NumberedPods::named(snapshot_, {name->service.ns, name->host}, name->service.name);
    return set ? fault_in_member(*name, *set) : fault_in_hostname(*name);
  }

  /// The name's Service is not in the snapshot.
  std::string fault_in_service(const ClusterName& name, const Mention& mention) const {
    const Key& service = name.service;
    if (const auto own = name.host.empty() && name.is_full ? NumberedPods::named(snapshot_, service) : std::nullopt)
      return lacks_service(service.name, *own);
    const auto set = NumberedPods::named(snapshot_, {service.ns, name.host}, service.name);
    // The workload's own finding says that its Service is missing.
    if (set && set->service.text() == service.name) return "";
    const std::string meant = index_.nearest_service(service);
    const bool is_host = name.is_full || mention.is_host == Mention::Host::surely;
    if (set && (is_host || !meant.empty() || set->service.text().empty())) return named_elsewhere(*set);
    for (const std::string& ns : index_.namespaces_of(service.name)) {
      const auto there = NumberedPods::named(snapshot_, {ns, name.host}, service.name);
      const bool is_near = name.is_full && !index_.has_services(service.ns) && !nearest(service.ns, {ns}).empty();
      if (is_near || (there && there->service.text() == service.name))
        return fmt::format("the Service {} is in namespace {}", service.name, ns);
    }
    if (!is_host || unsimulated_creator(index_, service) || NumberedPods::named(snapshot_, service)) return "";
    if (!meant.empty()) return "there is no such Service, but there is " + meant;
    return name.is_full && index_.has_services(service.ns) ? "these objects have no such Service" : "";
  }

  std::string fault_in_port(const Key& key, const std::vector<std::string>& labels) const {
    const watch::Service service = watch::service_from_json(*snapshot_.find({Kind::service, key}));
    // These have the ports of their target or of their endpoints.
    if (service.type == watch::Service::Type::external_name ||
        (service.type == watch::Service::Type::headless && service.selector.empty()))
      return "";
    const auto is_wanted = [&](const watch::ServicePort& each) {
      return "_" + each.port.name == labels[0] && "_" + to_lower(to_string(each.port.protocol)) == labels[1];
    };
    if (std::ranges::any_of(service.ports, is_wanted)) return "";
    return fmt::format("the Service {} has no {} port named {}", key.name, labels[1].substr(1),
                       quote(labels[0].substr(1)));
  }

  static std::string fault_in_member(const ClusterName& name, const NumberedPods& set) {
    if (set.service.text() != name.service.name) return named_elsewhere(set);
    if (set.count == 0 || set.may_skip || set.has(watch::Ordinal::of(name.host)->number)) return "";
    return fmt::format("that {}'s {} are {} to {}", set.kind(), set.numbers(), set.first, set.last());
  }

  /// The name's host is not a pod of any StatefulSet or Indexed Job.
  std::string fault_in_hostname(const ClusterName& name) const {
    const auto ordinal = watch::Ordinal::of(name.host);
    const std::string meant = ordinal ? nearest_in(index_.governed_by(name.service), ordinal->set) : "";
    if (!meant.empty()) return "there is no such StatefulSet or Job, but there is " + meant;

    const watch::Service service = watch::service_from_json(*snapshot_.find({Kind::service, name.service}));
    if (service.type == watch::Service::Type::external_name) return "an ExternalName Service has no names under it";
    const std::vector<Ref> selected = index_.selected_by(name.service.ns, service);
    const auto has_hostname = [&](const Ref& workload) {
      return template_of(snapshot_, workload)["spec"]["hostname"].text() == name.host;
    };
    const auto is_dashed_address = [&](char separator) {
      std::string text = name.host;
      std::ranges::replace(text, '-', separator);
      return Address::parse(text).has_value();
    };
    if (selected.empty() || std::ranges::any_of(selected, has_hostname) || is_dashed_address('.') ||
        is_dashed_address(':') || unsimulated_backend(index_, name.service, service))
      return "";
    return "none of the pods that the Service selects has the hostname " + name.host;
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
