#pragma once

#include <map>
#include <set>

#include "embedded/manifests/cluster_ips.hpp"
#include "watch/kube/access.hpp"

namespace rollcall::diagnosis {

using watch::Field;
using watch::Key;
using watch::Kind;
using watch::Ref;

/// A cluster's objects at one moment, as far as they could be read.
struct Snapshot {
  std::map<Ref, watch::Document> objects;
  /// For those that come from files.
  std::map<Ref, embedded::Origin> origins = {};
  /// Kinds that we have no right to list. Nothing may be concluded from their absence.
  std::set<Kind> hidden = {};
  WallTime now = {};

  /// Null if there is none.
  const watch::Json* find(const Ref& ref) const;
  /// In every namespace, if `ns` is empty.
  std::vector<Ref> all(Kind kind, const std::string& ns = "") const;
  Field root(const Ref& ref) const { return Field(*objects.at(ref)); }

  /// The objects as they are written.
  static Snapshot of_manifests(const embedded::ManifestSet& manifests);
  /// What the embedded cluster makes of them, once it has settled.
  static Snapshot by_simulating(const std::vector<std::string>& paths);
  /// From a reply of the running server.
  static Snapshot of_list(const Field& objects);
  /// Services from everywhere, rights permitting, and the other kinds from `namespaces`, where "" is everywhere.
  static Snapshot of_cluster(const watch::kube::Access& access, const std::set<std::string>& namespaces);
};

}  // namespace rollcall::diagnosis
