#pragma once

#include <map>
#include <set>

#include "controllers/api_types.hpp"

namespace rollcall::controllers {

/// An object of any kind but Pod.
struct Unstructured : Meta {
  Document document;

  Field root() const { return Field(*document); }
};

/// What the controllers have observed.
class ObjectCache {
 public:
  /// Throws FieldError for an odd object, and then leaves it out.
  void apply(Change change);

  /// These give null if there is none.
  const Pod* pod(const Key& key) const;
  const Unstructured* unstructured(const Ref& ref) const;
  const Meta* meta(const Ref& ref) const;

  /// Of any kind.
  std::vector<Ref> dependents(const std::string& ns, const std::string& owner_uid) const;
  /// Those that have `owner_uid` among their owners, or with "" those that have no controller.
  std::vector<Key> owned(Kind kind, const std::string& ns, const std::string& owner_uid) const;
  std::vector<Key> all(Kind kind, const std::string& ns) const;
  /// The highest resource version seen for the kind.
  uint64_t version(Kind kind) const { return versions_.at(static_cast<size_t>(kind)); }

 private:
  void index(const Ref& ref, const Meta& meta, bool present);

  std::map<Ref, std::variant<Pod, Unstructured>> objects_;
  std::map<std::string, std::set<Ref>> by_owner_;
  std::array<uint64_t, watch::all_kinds.size()> versions_{};
};

}  // namespace rollcall::controllers
