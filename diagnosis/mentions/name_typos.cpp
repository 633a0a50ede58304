#include "diagnosis/mentions/name_typos.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "watch/objects/endpoint_rules.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

/// One interpretation of a name as `[HOST.]SERVICE[.TAIL]`, where the Service exists.
struct NameReading {
  std::string host;
  Key service;
  std::vector<std::string> tail;
};

std::string with_dashes(std::string label) {
  std::ranges::replace(label, '_', '-');
  return label;
}

/// Returns the StatefulSet pod that `host` names, allowing for misspellings such as `db0`, `db_0` or `db-00`. Returns
/// "" if there is none.
std::string member_meant(const SnapshotIndex& index, const Key& service, const std::string& host) {
  const std::string dashed = with_dashes(host);
  for (const std::string& set : index.governed_by(service)) {
    if (!dashed.starts_with(set)) continue;
    const std::string_view rest = std::string_view(dashed).substr(set.size());
    if (const auto number = parse_integer<uint16_t>(rest.substr(rest.starts_with('-') ? 1 : 0)))
      return fmt::format("{}-{}", set, *number);
  }
  return "";
}

/// Returns whether the Service selects only StatefulSets and Indexed Jobs. Other pods, and manually written endpoints,
/// may have any host name.
bool has_only_members(const SnapshotIndex& index, const Key& key) {
  const watch::Service service = watch::service_from_json(*index.snapshot().find({Kind::service, key}));
  return !service.selector.empty() && std::ranges::all_of(index.selected_by(key.ns, service), [](const Ref& each) {
    return each.kind == Kind::stateful_set || each.kind == Kind::job;
  });
}

/// Names such as `cluster2.local` do not count, because they commonly belong to other clusters.
bool is_misspelt_zone(const std::string& zone, const std::string& usual) {
  const bool is_variant = zone.size() > usual.size() && zone.starts_with("cluster") && zone.ends_with(".local");
  return !is_variant && !nearest(zone, {usual}).empty();
}

/// Describes the mistake in the part after the Service's name. Returns "" if it is correct, and nothing if the name may
/// not refer to this Service at all.
std::optional<std::string> typo_in_tail(const SnapshotIndex& index, const NameReading& name,
                                        const std::string& own_ns) {
  const auto& [ns, service] = name.service;
  const std::string tail = join(name.tail, ".");
  const bool is_member = !name.host.empty();
  const std::string usual = index.snapshot().zone();
  if (tail.empty()) return ns == own_ns ? std::optional<std::string>("") : std::nullopt;
  if (tail == ns || tail == ns + ".svc" || tail == ns + ".svc." + usual) return "";
  // Many namespaces have the same name as their Service, and NAMESPACE.svc.cluster.local is a valid search domain.
  if (tail == "svc." + usual || (is_member && (tail == "svc" || tail == usual)))
    return index.has_services(service) ? std::nullopt : std::optional<std::string>("it lacks the namespace");
  if (tail == "svc." + ns + "." + usual || (is_member && tail == "svc." + ns))
    return "the namespace belongs before svc";
  if (name.tail[0] != ns) return std::nullopt;
  if (tail == ns + "." + usual) return "it lacks the label svc";
  constexpr std::array misspellings{"srv", "scv", "svr", "sv", "service"};
  const std::string zone = join({name.tail.begin() + 2, name.tail.end()}, ".");
  if (name.tail[1] == "svc") {
    if (!index.snapshot().given_zone.empty() && zone != "clusterset.local") return "it is not in the cluster's zone";
    if (is_misspelt_zone(zone, usual)) return "its zone seems misspelt, unless the cluster's domain really is " + zone;
  } else if (zone == usual || (zone.empty() && is_member && std::ranges::count(misspellings, name.tail[1]) > 0)) {
    return fmt::format("it has {} where svc belongs", quote(name.tail[1]));
  }
  return std::nullopt;
}

/// `at` is the index of the label that equals the Service's name, apart from underscores in place of dashes.
std::string typo_as_name_of(const SnapshotIndex& index, const Mention& mention, size_t at, const Key& service,
                            const std::string& own_ns) {
  const std::vector<std::string>& labels = mention.labels;
  NameReading name{at == 0 ? "" : member_meant(index, service, labels[0]),
                   service,
                   {labels.begin() + static_cast<ptrdiff_t>(at) + 1, labels.end()}};
  if (at == 1 && name.host.empty()) return "";
  const bool is_swapped = at == 0 && !name.tail.empty() && member_meant(index, service, name.tail[0]) == name.tail[0] &&
                          !index.has_services(name.tail[0]);
  if (is_swapped) {
    name.host = name.tail[0];
    name.tail.erase(name.tail.begin());
  }
  std::optional<std::string> typo = typo_in_tail(index, name, own_ns);
  if (!typo) return "";
  // A short dotted word may be the name of a setting or a file rather than a host.
  const bool is_host = mention.is_host == Mention::Host::surely || std::ranges::count(labels, "svc") > 0;
  if (is_swapped && is_host) typo = "the pod's name belongs before the Service's";
  if (labels[at] != service.name && (is_host || (at == 1 && labels[0] == name.host))) typo = "it has _ instead of -";
  if (at == 1 && labels[0] != name.host && (is_host || labels[at] == service.name) && has_only_members(index, service))
    typo = "no pod is named " + labels[0];
  if (typo->empty()) return "";
  return fmt::format("{}; it is probably meant to be {}{}.{}.svc.{}", *typo, name.host.empty() ? "" : name.host + ".",
                     service.name, service.ns, index.snapshot().zone());
}

}  // namespace

std::string typo_in(const SnapshotIndex& index, const Mention& mention, const std::string& own_ns) {
  const std::vector<std::string>& labels = mention.labels;
  // A single label may be a user name in a URL, or a proxy's name for a group of upstreams.
  if (labels.size() < 2) return "";
  // A Service may have a name such as `db-0` or `db0`.
  if (index.namespaces_of(labels[0]).contains(labels[1]) && (labels.size() == 2 || labels[2] == "svc"))
    return typo_as_name_of(index, mention, 0, {labels[1], labels[0]}, own_ns);
  for (size_t at = 0; at < 2; ++at) {
    const std::string service = with_dashes(labels[at]);
    const Dictionary& namespaces = index.namespaces_of(service);
    if (namespaces.empty()) continue;
    std::string ns = namespaces.contains(own_ns) ? own_ns : *namespaces.begin();
    const auto named = std::find_if(labels.begin() + static_cast<ptrdiff_t>(at) + 1, labels.end(),
                                    [&](const std::string& label) { return namespaces.contains(label); });
    if (named != labels.end()) ns = *named;
    if (std::string typo = typo_as_name_of(index, mention, at, {ns, service}, own_ns); !typo.empty()) return typo;
  }
  return "";
}

}  // namespace rollcall::diagnosis
