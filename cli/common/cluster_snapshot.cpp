#include "cli/common/cluster_snapshot.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cli/common/listing.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::diagnosis {
namespace {

/// Lists one kind after another into a snapshot.
class SnapshotReader {
 public:
  SnapshotReader(Snapshot& snapshot, const watch::kube::Access& access, const commands::Progress* progress)
      : snapshot_(snapshot), listing_(access), progress_(progress) {}

  /// Returns false if RBAC forbids it.
  bool list(Kind kind, const std::string& ns) {
    show_progress(kind, 0);
    size_t count = 0;
    return listing_.list({.kind = kind, .ns = ns, .unstructured = true, .packed = true}, [&](watch::Change change) {
      if (kind == Kind::kruise_set) change.ref.kind = Kind::stateful_set;
      if (auto* document = std::get_if<watch::PackedDocument>(&change.object))
        snapshot_.objects.emplace(std::move(change.ref), std::move(*document));
      if (++count % objects_per_update == 0) show_progress(kind, count);
    });
  }

 private:
  static constexpr size_t objects_per_update = 500;

  void show_progress(Kind kind, size_t count) const {
    if (progress_ != nullptr)
      progress_->show(fmt::format("listing {}{}", info(kind).plural, count == 0 ? "" : fmt::format(": {}", count)));
  }

  Snapshot& snapshot_;
  Listing listing_;
  const commands::Progress* progress_;
};

/// Lists these kinds only in the namespaces where one of their objects owns a pod. Most clusters do not have
/// OpenKruise, and most users who ask about a database need no permission to list Jobs.
void list_owners(Snapshot& snapshot, SnapshotReader& reader) {
  std::set<std::pair<Kind, std::string>> wanted;
  for (const Ref& pod : snapshot.all(Kind::pod)) {
    const auto owner = watch::controller_from_json(snapshot.root(pod));
    for (const Kind kind : {Kind::kruise_set, Kind::job}) {
      if (owner && owner->is(kind)) wanted.emplace(kind, pod.key.ns);
    }
  }
  for (const auto& [kind, ns] : wanted) {
    if (!reader.list(kind, ns)) snapshot.hidden.insert(kind);
  }
}

}  // namespace

Snapshot list_cluster(const watch::kube::Access& access, const std::set<std::string>& namespaces,
                      const commands::Progress& progress) {
  Snapshot snapshot{.now = std::chrono::system_clock::now()};
  SnapshotReader reader(snapshot, access, &progress);

  const bool has_all_services = reader.list(Kind::service, "");
  if (!reader.list(Kind::namespace_object, "")) snapshot.hidden.insert(Kind::namespace_object);
  for (const Kind kind :
       {Kind::service, Kind::endpoint_slice, Kind::pod, Kind::stateful_set, Kind::deployment, Kind::replica_set}) {
    if (kind == Kind::service && has_all_services) continue;
    const auto listed = std::count_if(namespaces.begin(), namespaces.end(),
                                      [&](const std::string& ns) { return reader.list(kind, ns); });
    if (listed == 0) snapshot.hidden.insert(kind);
  }
  list_owners(snapshot, reader);
  return snapshot;
}

Snapshot list_dns_settings(const watch::kube::Access& access) {
  Snapshot snapshot;
  SnapshotReader reader(snapshot, access, nullptr);
  for (const Kind kind : {Kind::deployment, Kind::config_map}) reader.list(kind, "kube-system");
  return snapshot;
}

void add_related_objects(Snapshot& snapshot, const watch::kube::Access& access, const std::string& ns,
                         const commands::Progress& progress) {
  SnapshotReader reader(snapshot, access, &progress);
  for (const Kind kind : {Kind::config_map, Kind::network_policy, Kind::disruption_budget}) {
    if (!reader.list(kind, ns)) snapshot.hidden.insert(kind);
  }
}

}  // namespace rollcall::diagnosis
