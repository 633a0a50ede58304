#pragma once

#include "watch/local/manifest_watcher.hpp"
#include "watch/local/store.hpp"

namespace rollcall::watch::local {

/// The embedded cluster, kept in step with a set of manifests.
class LocalCluster final : public Source {
 public:
  /// Throws InputError if a manifest is bad.
  LocalCluster(std::vector<std::string> paths, Scheduler& scheduler, const Log& log);

  Handle watch(const Subscription& subscription, Observer& observer) override {
    return store_.watch(subscription, observer);
  }

 private:
  void apply(const ManifestSet& manifests, bool complete);

  Store store_;
  std::map<Ref, Document> applied_;
  ManifestWatcher watcher_;
};

}  // namespace rollcall::watch::local
