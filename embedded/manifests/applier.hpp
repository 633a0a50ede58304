#pragma once

#include "embedded/api/api.hpp"
#include "embedded/manifests/cluster_ips.hpp"

namespace rollcall::embedded {

/// Applies each version of the manifests as `kubectl apply --prune` would, changing only what the edit changed.
class Applier {
 public:
  Applier(Api& api, Store& store, Scheduler& scheduler) : api_(api), store_(store), scheduler_(scheduler) {}

  /// Throws InputError for an edit that would be refused.
  void check(const ManifestSet& manifests) const;
  /// The manifests must have passed check(). Nothing is deleted unless `complete` is set.
  void apply(const ManifestSet& manifests, bool complete);

 private:
  void check(const Manifest& manifest) const;
  void withdraw(const Ref& ref);
  void create_pending();

  Api& api_;
  Store& store_;
  Scheduler& scheduler_;
  std::map<Ref, PackedDocument> applied_;
  /// Objects to create. Some must wait until an older object of the same name has been deleted.
  std::set<Ref> pending_;
  Handle retry_;
};

}  // namespace rollcall::embedded
