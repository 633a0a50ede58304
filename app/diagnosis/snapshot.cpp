#include "app/diagnosis/snapshot.hpp"

#include <nlohmann/json.hpp>

#include "app/diagnosis/listing.hpp"
#include "base/simulated_scheduler.hpp"
#include "embedded/cluster.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

/// This is long enough for the largest set to start in order.
constexpr Duration settling_time = 10min;

}  // namespace

const watch::Json* Snapshot::find(const Ref& ref) const {
  return objects.contains(ref) ? objects.at(ref).get() : nullptr;
}

std::vector<Ref> Snapshot::all(Kind kind, const std::string& ns) const {
  std::vector<Ref> refs;
  for (auto entry = objects.lower_bound({kind, {ns, ""}}); entry != objects.end() && entry->first.kind == kind;
       ++entry) {
    if (!ns.empty() && entry->first.key.ns != ns) break;
    refs.push_back(entry->first);
  }
  return refs;
}

Snapshot Snapshot::of_manifests(const embedded::ManifestSet& manifests) {
  Snapshot snapshot{.now = std::chrono::system_clock::now()};
  for (const auto& [ref, manifest] : manifests) {
    snapshot.objects.emplace(ref, manifest.object);
    snapshot.origins.emplace(ref, manifest.origin);
  }
  return snapshot;
}

Snapshot Snapshot::by_simulating(const std::vector<std::string>& paths) {
  Snapshot snapshot;
  SimulatedScheduler scheduler(std::chrono::system_clock::now() - settling_time);
  const embedded::EmbeddedCluster cluster(paths, {}, nullptr, scheduler, Log::discarding(),
                                          [&](const auto& manifests) { snapshot = of_manifests(manifests); });
  scheduler.advance(settling_time);
  for (const watch::KindInfo& each : watch::all_kinds) {
    for (const auto& [key, object] : cluster.store().all(each.kind)) snapshot.objects[{each.kind, key}] = object;
  }
  return snapshot;
}

Snapshot Snapshot::of_list(const Field& objects) {
  Snapshot snapshot{.now = std::chrono::system_clock::now()};
  for (const Field& object : objects.items()) {
    for (const watch::KindInfo& each : watch::all_kinds) {
      if (each.name == object["kind"].text())
        snapshot.objects[{each.kind, watch::key_from_json(object.json())}] =
            std::make_shared<const watch::Json>(object.json());
    }
  }
  return snapshot;
}

Snapshot Snapshot::of_cluster(const watch::kube::Access& access, const std::set<std::string>& namespaces) {
  Snapshot snapshot{.now = std::chrono::system_clock::now()};
  Listing listing(access);
  const auto list = [&](Kind kind, const std::string& ns) {
    return listing.list({.kind = kind, .ns = ns, .unstructured = true}, [&](watch::Change change) {
      if (const auto* document = std::get_if<watch::Document>(&change.object)) snapshot.objects[change.ref] = *document;
    });
  };

  const bool has_all_services = list(Kind::service, "");
  if (!list(Kind::namespace_object, "")) snapshot.hidden.insert(Kind::namespace_object);
  for (const Kind kind :
       {Kind::service, Kind::endpoint_slice, Kind::pod, Kind::stateful_set, Kind::deployment, Kind::replica_set}) {
    if (kind == Kind::service && has_all_services) continue;
    const auto listed =
        std::count_if(namespaces.begin(), namespaces.end(), [&](const std::string& ns) { return list(kind, ns); });
    if (listed == 0) snapshot.hidden.insert(kind);
  }
  return snapshot;
}

}  // namespace rollcall::diagnosis
