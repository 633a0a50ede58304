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

/// A manifest stays packed until a rule looks at it, since there can be very many and most rules look at few.
class LazyDocument {
 public:
  LazyDocument() = default;
  LazyDocument(watch::Document tree) : tree_(std::move(tree)) {}
  explicit LazyDocument(watch::PackedDocument packed) : packed_(std::move(packed)) {}

  const watch::Json& operator*() const { return *(tree_ = borrow()); }
  /// For a pass over all objects: a tree that is unpacked for this is not kept.
  watch::Document borrow() const { return tree_ ? tree_ : packed_.share(); }

 private:
  watch::PackedDocument packed_;
  mutable watch::Document tree_;
};

/// A cluster's objects at one moment, as far as they could be read.
struct Snapshot {
  std::map<Ref, LazyDocument> objects;
  /// The file and lines of each object that comes from a file.
  std::map<Ref, embedded::Origin> origins = {};
  /// Kinds that RBAC forbids us to list. Nothing may be concluded from their absence.
  std::set<Kind> hidden = {};
  WallTime now = {};
  /// From files: objects of kinds that have no Kind, such as Jobs.
  std::vector<std::pair<watch::Document, embedded::Origin>> others = {};

  /// How the cluster's DNS keeps tenants apart, if it is known to.
  watch::Isolation isolation = {};

  /// Takes an object from a file that the embedded cluster has no use for.
  void add_other(const watch::Document& document, const embedded::Origin& origin);
  /// Null if there is none.
  const watch::Json* find(const Ref& ref) const;
  /// In every namespace, if `ns` is empty.
  std::vector<Ref> all(Kind kind, const std::string& ns = "") const;
  Field root(const Ref& ref) const { return Field(*objects.at(ref)); }

  /// The objects as they are written.
  static Snapshot of_manifests(const embedded::ManifestSet& manifests);
  /// The embedded cluster's objects, once it has run these manifests to a steady state.
  static Snapshot by_simulating(const std::vector<std::string>& paths, const std::string& default_namespace);
  /// From a reply of the running server.
  static Snapshot of_list(const Field& objects);
};

}  // namespace rollcall::diagnosis
