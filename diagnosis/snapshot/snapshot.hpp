#pragma once

#include <map>
#include <set>

#include "embedded/manifests/cluster_ips.hpp"
#include "watch/objects/isolation.hpp"

namespace rollcall::diagnosis {

using watch::Field;
using watch::Key;
using watch::Kind;
using watch::Ref;

/// A cluster's objects at one moment, as far as they could be read.
struct Snapshot {
  std::map<Ref, watch::PackedDocument> objects;
  /// The file and lines of each object that comes from a file.
  std::map<Ref, embedded::Origin> origins = {};
  /// The kinds that RBAC forbids us to list. Rules must not conclude that such objects do not exist.
  std::set<Kind> hidden = {};
  WallTime now = {};
  /// Objects from files that the embedded cluster does not run, such as DaemonSets.
  std::vector<std::pair<watch::Document, embedded::Origin>> others = {};

  /// The cluster DNS server's tenant isolation settings, if they are known.
  watch::Isolation isolation = {};

  /// The cluster's domain without the final dot, if the user has given it.
  std::string given_zone = {};

  std::string zone() const { return given_zone.empty() ? "cluster.local" : given_zone; }
  /// Adds an object from a file that the embedded cluster does not use.
  void add_other(const watch::Document& document, const embedded::Origin& origin);
  /// Returns null if the object does not exist.
  const watch::PackedDocument* find(const Ref& ref) const;
  /// Returns the objects of this kind in `ns`, or in every namespace if `ns` is empty.
  std::vector<Ref> all(Kind kind, const std::string& ns = "") const;
  Field root(const Ref& ref) const { return objects.at(ref); }

  /// Makes a snapshot of the manifests as they are written, without running any controller.
  static Snapshot of_manifests(const embedded::ManifestSet& manifests);
  /// Runs the manifests in an embedded cluster until it is steady, and makes a snapshot of its objects.
  static Snapshot by_simulating(const std::vector<std::string>& paths, const std::string& default_namespace);
  /// Makes a snapshot from a list of objects that a running server has sent.
  static Snapshot of_list(const Field& objects);
};

}  // namespace rollcall::diagnosis
