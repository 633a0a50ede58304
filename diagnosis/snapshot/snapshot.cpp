#include "diagnosis/snapshot/snapshot.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/loop/simulated_scheduler.hpp"
#include "embedded/cluster.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

/// This much simulated time lets every start-up timer fire, and a few thousand pods start in order.
constexpr Duration settling_time = 10min;
/// This is long enough for assist to probe every pod twice, and to act on the results.
constexpr Duration quiet_time = 5s;

/// Whether a pod or a StatefulSet may be waiting for a long timer, such as a grace period or `minReadySeconds`.
bool has_work_left(const embedded::Store& store) {
  const auto is_terminating = [](const auto& entry) {
    return entry.second.root()["metadata"]["deletionTimestamp"].present();
  };
  const auto is_incomplete = [&](const auto& entry) {
    if (store.is_dump({Kind::stateful_set, entry.first})) return false;
    const Field set = entry.second.root();
    const int wanted = set["spec"]["replicas"].count(1);
    return set["status"]["availableReplicas"].count() != wanted || set["status"]["updatedReplicas"].count() != wanted;
  };
  return std::ranges::any_of(store.all(Kind::pod), is_terminating) ||
         std::ranges::any_of(store.all(Kind::stateful_set), is_incomplete);
}

/// Stops early when it can, because assist would spend the rest of the time probing every pod hundreds of times.
void settle(const embedded::Store& store, SimulatedScheduler& scheduler) {
  for (Duration elapsed{}; elapsed < settling_time; elapsed += quiet_time) {
    const uint64_t changes = store.changes();
    scheduler.advance(quiet_time);
    if (store.changes() == changes && !has_work_left(store)) return;
  }
  for (size_t before = 0; before < store.all(Kind::pod).size(); scheduler.advance(1s))
    before = store.all(Kind::pod).size();
}

}  // namespace

const watch::PackedDocument* Snapshot::find(const Ref& ref) const {
  const auto found = objects.find(ref);
  return found == objects.end() ? nullptr : &found->second;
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

void Snapshot::add_other(const watch::Document& document, const embedded::Origin& origin) {
  const Field root(*document);
  for (const Kind kind : {Kind::config_map, Kind::network_policy}) {
    if (root["kind"].text() != info(kind).name || root["apiVersion"].text() != info(kind).api_version) continue;
    const Ref ref{kind, watch::key_from_json(*document)};
    objects[ref] = watch::PackedDocument(*document);
    origins[ref] = origin;
    return;
  }
  others.emplace_back(document, origin);
}

Snapshot Snapshot::of_manifests(const embedded::ManifestSet& manifests) {
  Snapshot snapshot{.now = std::chrono::system_clock::now()};
  for (const auto& [ref, manifest] : manifests) {
    snapshot.objects.emplace_hint(snapshot.objects.end(), ref, manifest.object);
    snapshot.origins.emplace_hint(snapshot.origins.end(), ref, manifest.origin);
  }
  return snapshot;
}

Snapshot Snapshot::by_simulating(const std::vector<std::string>& paths, const std::string& default_namespace) {
  Snapshot snapshot;
  decltype(snapshot.others) others;
  SimulatedScheduler scheduler(std::chrono::system_clock::now() - settling_time);
  const embedded::EmbeddedCluster cluster(
      paths, {.default_namespace = default_namespace, .runs_kruise_sets = true}, nullptr, nullptr, scheduler,
      Log::discarding(), [&](const auto& manifests) { snapshot = of_manifests(manifests); },
      [&](const auto& object, const auto& origin) { others.emplace_back(object, origin); });
  snapshot.others = std::move(others);
  settle(cluster.store(), scheduler);
  for (const watch::KindInfo& each : watch::all_kinds) {
    for (const auto& [key, object] : cluster.store().all(each.kind))
      snapshot.objects[{each.kind, key}] = object.packed();
  }
  return snapshot;
}

Snapshot Snapshot::of_list(const Field& objects) {
  Snapshot snapshot{.now = std::chrono::system_clock::now()};
  for (const Field& object : objects.items()) {
    for (const watch::KindInfo& each : watch::all_kinds) {
      if (each.name == object["kind"].text() && is_embedded(each.kind))
        snapshot.objects[{each.kind, watch::key_from_json(object)}] = watch::PackedDocument(object.json());
    }
  }
  return snapshot;
}

}  // namespace rollcall::diagnosis
