#include "cli/common/cluster_snapshot.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "cli/common/listing.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

bool list_into(Snapshot& snapshot, Listing& listing, Kind kind, const std::string& ns) {
  return listing.list({.kind = kind, .ns = ns, .unstructured = true}, [&](watch::Change change) {
    if (kind == Kind::kruise_set) change.ref.kind = Kind::stateful_set;
    const auto* document = std::get_if<watch::Document>(&change.object);
    if (document == nullptr) return;
    // The items of a list lack `kind` and `apiVersion`.
    watch::Json object = **document;
    object.update({{"kind", info(kind).name}, {"apiVersion", info(kind).api_version}});
    snapshot.objects.emplace(change.ref, std::make_shared<const watch::Json>(std::move(object)));
  });
}

/// Lists a kind only in the namespaces where one of its objects owns a pod. Most clusters do not have OpenKruise, and
/// most users who ask about a database need no permission to list Jobs.
void list_owners(Snapshot& snapshot, Listing& listing, Kind kind) {
  std::set<std::string> namespaces;
  for (const Ref& pod : snapshot.all(Kind::pod)) {
    const watch::Meta meta = watch::meta_from_json(*snapshot.find(pod));
    if (meta.controller() != nullptr && meta.controller()->is(kind)) namespaces.insert(pod.key.ns);
  }
  for (const std::string& ns : namespaces) {
    if (!list_into(snapshot, listing, kind, ns)) snapshot.hidden.insert(kind);
  }
}

}  // namespace

Snapshot list_cluster(const watch::kube::Access& access, const std::set<std::string>& namespaces) {
  Snapshot snapshot{.now = std::chrono::system_clock::now()};
  Listing listing(access);
  const auto list = [&](Kind kind, const std::string& ns) { return list_into(snapshot, listing, kind, ns); };

  const bool has_all_services = list(Kind::service, "");
  if (!list(Kind::namespace_object, "")) snapshot.hidden.insert(Kind::namespace_object);
  for (const Kind kind :
       {Kind::service, Kind::endpoint_slice, Kind::pod, Kind::stateful_set, Kind::deployment, Kind::replica_set}) {
    if (kind == Kind::service && has_all_services) continue;
    const auto listed =
        std::count_if(namespaces.begin(), namespaces.end(), [&](const std::string& ns) { return list(kind, ns); });
    if (listed == 0) snapshot.hidden.insert(kind);
  }
  for (const Kind kind : {Kind::kruise_set, Kind::job}) list_owners(snapshot, listing, kind);
  return snapshot;
}

Snapshot list_dns_settings(const watch::kube::Access& access) {
  Snapshot snapshot;
  Listing listing(access);
  for (const Kind kind : {Kind::deployment, Kind::config_map}) list_into(snapshot, listing, kind, "kube-system");
  return snapshot;
}

void add_related_objects(Snapshot& snapshot, const watch::kube::Access& access, const std::string& ns) {
  Listing listing(access);
  for (const Kind kind : {Kind::config_map, Kind::network_policy, Kind::disruption_budget}) {
    if (!list_into(snapshot, listing, kind, ns)) snapshot.hidden.insert(kind);
  }
}

}  // namespace rollcall::diagnosis
