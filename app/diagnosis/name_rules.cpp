// Faults in the cluster names that objects mention. A name may belong to something outside the snapshot, so it counts
// as wrong only if it is close to one inside.
#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "app/diagnosis/mentions.hpp"
#include "app/diagnosis/rules.hpp"
#include "base/text.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

struct ClusterName {
  /// Empty for the Service's own name.
  std::string host;
  Key service;
  /// It has the label `svc`, so it is surely meant for the cluster.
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
  // Another zone may be another cluster's.
  const std::string zone = join({svc + 1, labels.end()}, ".");
  if (before < 2 || before > 3 || (!zone.empty() && zone != "cluster.local")) return std::nullopt;
  return ClusterName{before == 3 ? labels[0] : "", {*(svc - 1), *(svc - 2)}, true};
}

class NameCheck {
 public:
  explicit NameCheck(const Snapshot& snapshot) : snapshot_(snapshot) {
    for (const Ref& ref : snapshot.all(Kind::service)) {
      services_in_[ref.key.ns].push_back(ref.key.name);
      namespaces_of_[ref.key.name].push_back(ref.key.ns);
    }
  }

  /// Why the name is wrong, or "".
  std::string fault_in(const ClusterName& name) {
    const Key& service = name.service;
    const std::optional<Field> set = set_of(name.host, service.ns);
    if (snapshot_.find({Kind::service, service}) != nullptr)
      return set ? fault_in_member(name, *set) : misspelt_member(name);

    const auto neighbours = services_in_.find(service.ns);
    const std::string meant = neighbours != services_in_.end() ? nearest(service.name, neighbours->second) : "";
    if (set && (name.is_full || !meant.empty()) && (*set)["serviceName"].text() != service.name)
      return fmt::format("the pods of that set are named under {}", quote((*set)["serviceName"].text()));
    for (const std::string& ns : namespaces_of_[service.name]) {
      const std::optional<Field> there = set_of(name.host, ns);
      const bool is_near = name.is_full && !services_in_.contains(service.ns) && !nearest(service.ns, {ns}).empty();
      if (is_near || (there && (*there)["serviceName"].text() == service.name))
        return fmt::format("the Service {} is in namespace {}", service.name, ns);
    }
    return meant.empty() || !name.is_full ? "" : "there is no such Service, but there is " + meant;
  }

 private:
  /// The spec of the set that `host` would be a pod of.
  std::optional<Field> set_of(const std::string& host, const std::string& ns) const {
    const auto ordinal = watch::Ordinal::of(host);
    const watch::Json* set = ordinal ? snapshot_.find({Kind::stateful_set, {ns, std::string(ordinal->set)}}) : nullptr;
    return set != nullptr ? std::optional(Field(*set)["spec"]) : std::nullopt;
  }

  static std::string fault_in_member(const ClusterName& name, const Field& spec) {
    if (spec["serviceName"].text() != name.service.name)
      return fmt::format("the pods of that set are named under {}", quote(spec["serviceName"].text()));
    const int start = spec["ordinals"]["start"].count();
    const int replicas = spec["replicas"].count(1);
    const int ordinal = watch::Ordinal::of(name.host)->number;
    // OpenKruise can skip ordinals.
    if (replicas == 0 || spec["reserveOrdinals"].present() || (ordinal >= start && ordinal - start < replicas))
      return "";
    return fmt::format("that set's ordinals are {} to {}", start, int64_t{start} + replicas - 1);
  }

  std::string misspelt_member(const ClusterName& name) const {
    const auto ordinal = watch::Ordinal::of(name.host);
    std::vector<std::string> governed;
    for (const Ref& set : snapshot_.all(Kind::stateful_set, name.service.ns)) {
      if (snapshot_.root(set)["spec"]["serviceName"].text() == name.service.name) governed.push_back(set.key.name);
    }
    const std::string meant = ordinal ? nearest(ordinal->set, governed) : "";
    return meant.empty() ? "" : "there is no such set, but there is " + meant;
  }

  const Snapshot& snapshot_;
  std::map<std::string, std::vector<std::string>> services_in_;
  std::map<std::string, std::vector<std::string>> namespaces_of_;
};

std::vector<Mention> mentions_in(const Field& object) {
  if (object["kind"].text() == "ConfigMap") return mentions_in_config_map(object);
  if (object["kind"].text() == "Pod") return mentions_in_pod(object["spec"]);
  const Field spec = object["kind"].text() == "CronJob" ? object["spec"]["jobTemplate"]["spec"] : object["spec"];
  return mentions_in_pod(spec["template"]["spec"]);
}

}  // namespace

Findings check_mentioned_names(const Snapshot& snapshot) {
  Findings findings;
  NameCheck check(snapshot);
  const auto look_into = [&](const watch::Json& object, const embedded::Origin* origin) {
    const Key key = watch::key_from_json(object);
    std::set<std::string> reported;
    for (const Mention& mention : mentions_in(Field(object))) {
      const auto name = mention.is_templated ? std::nullopt : as_cluster_name(mention.labels, key.ns);
      const std::string fault = name ? check.fault_in(*name) : "";
      const std::string text = join(mention.labels, ".");
      if (fault.empty() || !reported.insert(text).second) continue;
      findings.push_back({Finding::Severity::warning, "unresolvable-name",
                          fmt::format("it mentions {}, but {}", text, fault),
                          "correct the name. If it is of something outside these objects, waive this; if they are "
                          "bound for another namespace, give -n",
                          Field(object)["kind"].string() + " " + key.to_string(),
                          origin != nullptr ? origin->place_of(mention.path) : Place()});
    }
  };
  const auto attempt = [&](const watch::Json& object, const embedded::Origin* origin) {
    try {
      if (watch::meta_from_json(object).controller() == nullptr || Field(object)["kind"].text() == "StatefulSet")
        look_into(object, origin);
    } catch (const watch::FieldError&) {
      return;  // check_validity() reports what is malformed, in the kinds that it knows.
    }
  };
  for (const auto& [ref, object] : snapshot.objects) {
    if (is_workload(ref.kind) || ref.kind == Kind::pod || ref.kind == Kind::config_map)
      attempt(*object, snapshot.origins.contains(ref) ? &snapshot.origins.at(ref) : nullptr);
  }
  for (const auto& [object, origin] : snapshot.others) attempt(*object, &origin);
  return findings;
}

}  // namespace rollcall::diagnosis
