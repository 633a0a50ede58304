#include "watch/local/local_cluster.hpp"

#include <nlohmann/json.hpp>

namespace rollcall::watch::local {

LocalCluster::LocalCluster(std::vector<std::string> paths, Scheduler& scheduler, const Log& log)
    : store_(scheduler),
      watcher_(
          std::move(paths), [this](const ManifestSet& manifests, bool complete) { apply(manifests, complete); },
          scheduler, log) {}

void LocalCluster::apply(const ManifestSet& manifests, bool complete) {
  std::erase_if(applied_, [&](const auto& entry) {
    if (!complete || manifests.contains(entry.first)) return false;
    store_.put(entry.first, nullptr);
    return true;
  });
  for (const auto& [ref, manifest] : manifests) {
    const Document before = std::exchange(applied_[ref], manifest.object);
    if (!before || (before != manifest.object && *before != *manifest.object)) store_.put(ref, manifest.object);
  }
}

}  // namespace rollcall::watch::local
