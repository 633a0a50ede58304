#pragma once

#include "embedded/api/api.hpp"
#include "embedded/manifests/cluster_ips.hpp"

namespace rollcall::embedded {

/// Does with each version of the manifests what `kubectl apply --prune` would: it changes only what the edit changed.
class Applier {
 public:
  Applier(Api& api, Store& store, Scheduler& scheduler) : api_(api), store_(store), scheduler_(scheduler) {}

  /// Throws InputError for an edit that would be refused.
  void check(const ManifestSet& manifests) const;
  /// For manifests that have passed the check. Deletes nothing unless `complete`.
  void apply(const ManifestSet& manifests, bool complete);

 private:
  void check(const Manifest& manifest) const;
  void withdraw(const Ref& ref);
  void create_pending();

  Api& api_;
  Store& store_;
  Scheduler& scheduler_;
  std::map<Ref, PackedDocument> applied_;
  /// To be created, some only when their namesake has finished being deleted.
  std::set<Ref> pending_;
  Handle retry_;
};

}  // namespace rollcall::embedded
