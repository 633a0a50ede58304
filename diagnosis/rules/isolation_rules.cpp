// Names that `isolate` hides from the pods that use them.

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "diagnosis/mentions/holder.hpp"
#include "diagnosis/mentions/mentions.hpp"
#include "diagnosis/rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

/// Returns the Service that a name belongs to. A name without the label `svc` counts only if that Service is in the
/// snapshot.
std::optional<Key> service_named(const Snapshot& snapshot, std::vector<std::string> labels, const std::string& own_ns) {
  const auto svc = std::ranges::find(labels, "svc");
  const bool is_full = svc != labels.end();
  labels.erase(svc, labels.end());
  if (labels.size() >= 2) {
    const Key key{labels.back(), labels[labels.size() - 2]};
    const bool is_sound = watch::is_dns_label(key.ns) && watch::is_dns_label(key.name);
    if (is_sound && (is_full || snapshot.objects.contains({Kind::service, key}))) return key;
  }
  const bool is_member =
      !is_full && labels.size() == 2 && snapshot.objects.contains({Kind::service, {own_ns, labels[1]}});
  return is_member ? std::optional(Key{own_ns, labels[1]}) : std::nullopt;
}

void check_mentions(const Snapshot& snapshot, const Holder& holder, Findings& findings) {
  const Client client{holder.key().ns,
                      !holder.is(Kind::config_map) && holder.pod_template()["spec"]["hostNetwork"].flag()};
  std::set<Key> reported;
  for (const Mention& mention : mentions_in(holder)) {
    const auto service = mention.is_templated ? std::nullopt : service_named(snapshot, mention.labels, client.ns);
    auto finding = service && reported.insert(*service).second ? why_hidden(snapshot, client, *service) : std::nullopt;
    if (!finding) continue;
    finding->cause = fmt::format("it mentions {}, but {}", join(mention.labels, "."), finding->cause);
    // A mention is not always a lookup.
    if (mention.is_host == Mention::Host::no) finding->severity = Finding::Severity::warning;
    findings.push_back(holder.about(mention.path, std::move(*finding)));
  }
}

void check_sharing(const Snapshot& snapshot, const Ref& service, Findings& findings) {
  const Field root = snapshot.root(service);
  const auto add = [&](const Field& place, std::string cause) {
    findings.push_back(about(snapshot, service, place.path(),
                             {Finding::Severity::warning, "bad-annotation", std::move(cause),
                              fmt::format("write {}: \"true\" in metadata.annotations", watch::shared_annotation)}));
  };
  for (const auto& [key, value] : root["metadata"]["annotations"].members()) {
    if (key == watch::shared_annotation && value.text() != "true" && value.text() != "false")
      add(value, fmt::format("{} is {}, so the Service is not shared", key, quote(value.text())));
    if (key != watch::shared_annotation && !nearest(key, {std::string(watch::shared_annotation)}).empty())
      add(value, fmt::format("{} does nothing", quote(key)));
  }
  if (const Field label = root["metadata"]["labels"][watch::shared_annotation];
      label.present() && !root["metadata"]["annotations"][watch::shared_annotation].present())
    add(label, fmt::format("{} does nothing as a label", watch::shared_annotation));

  const std::string alias = to_lower(root["spec"]["externalName"].text());
  const auto words = split(alias, ".");
  const bool is_in_cluster = snapshot.isolation.is_on() && std::ranges::count(words, "svc") > 0;
  const auto target = is_in_cluster ? service_named(snapshot, {words.begin(), words.end()}, "") : std::nullopt;
  if (auto finding = target ? why_hidden(snapshot, {service.key.ns}, *target) : std::nullopt) {
    finding->cause = fmt::format("it is an alias of {}, but {}", alias, finding->cause);
    findings.push_back(about(snapshot, service, "spec.externalName", std::move(*finding)));
  }
}

std::optional<Finding> why_rules_hide(const Snapshot& snapshot, const Client& client, const Key& service) {
  using enum Finding::Severity;
  const watch::Isolation& rules = snapshot.isolation;
  const watch::PackedDocument* object = snapshot.find({Kind::service, service});
  if (!rules.is_on() || rules.shared_namespaces.contains(service.ns) ||
      (object != nullptr && watch::service_from_json(*object).is_shared))
    return std::nullopt;

  const std::string share = fmt::format("annotate the Service {}: \"true\"", watch::shared_annotation);
  if (client.is_on_host_network) {
    return Finding{
        rules.unrestricted_subnets.empty() && object != nullptr ? error : warning, "other-tenant",
        "with `isolate`, a pod on the host's network sees only shared names, unless its node's address is unrestricted",
        share + ", or add the nodes' subnet to `unrestricted`"};
  }
  if (client.declares_dns_port && rules.restricts_dns_pods_in(client.ns)) {
    return Finding{
        error, "other-tenant",
        "with `isolate`, a kube-system pod that declares port 53 sees only shared names, as it may be a DNS cache",
        share + ", or write `unrestricted kube-system`"};
  }
  if (client.ns == service.ns || rules.unrestricted_namespaces.contains(client.ns)) return std::nullopt;

  std::string doubt = object == nullptr ? "the Service cannot be seen here, and may be shared" : "";
  const auto tenant_of = [&](const std::string& ns) {
    const watch::PackedDocument* found = snapshot.find({Kind::namespace_object, {"", ns}});
    if (found == nullptr) doubt = fmt::format("the labels of Namespace {} cannot be seen here", ns);
    return rules.tenant_of(ns, found != nullptr ? Field(*found)["metadata"]["labels"].labels() : watch::Labels());
  };
  const std::string theirs = tenant_of(service.ns);
  const std::string ours = tenant_of(client.ns);
  if (ours == theirs) return std::nullopt;

  const auto describe = [&](const std::string& ns, const std::string& tenant) {
    return fmt::format("{} has {}", ns, tenant == ns ? "no label " + rules.label : tenant);
  };
  const std::string fix = fmt::format("give both namespaces the same value of {}, or {}", rules.label, share);
  if (!doubt.empty())
    return Finding{
        warning, "other-tenant",
        fmt::format("`isolate` may hide Service {} from namespace {}; {}", service.to_string(), client.ns, doubt), fix};
  return Finding{error, "other-tenant",
                 fmt::format("`isolate` hides Service {} from namespace {}: {}, and {}", service.to_string(), client.ns,
                             describe(service.ns, theirs), describe(client.ns, ours)),
                 fix};
}

}  // namespace

std::optional<Finding> why_hidden(const Snapshot& snapshot, const Client& client, const Key& service) {
  std::optional<Finding> finding = why_rules_hide(snapshot, client, service);
  if (finding && snapshot.isolation.only_observes) {
    finding->severity = Finding::Severity::warning;
    finding->cause = "once `observe` is removed, " + finding->cause;
  }
  return finding;
}

Findings check_isolation(const Snapshot& snapshot) {
  Findings findings;
  for (const Ref& service : snapshot.all(Kind::service))
    unless_malformed([&] { check_sharing(snapshot, service, findings); });
  if (!snapshot.isolation.is_on()) return findings;
  for (const Holder& holder : Holder::all(snapshot))
    unless_malformed([&] { check_mentions(snapshot, holder, findings); });
  return findings;
}

}  // namespace rollcall::diagnosis
