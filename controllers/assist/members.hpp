#pragma once

#include "controllers/assist/name_lifetimes.hpp"
#include "controllers/plan.hpp"
#include "controllers/stateful_set/spec.hpp"

namespace rollcall::controllers::assist {

/// One ordinal of a set.
struct Member {
  Key key;
  /// Null if there is none, or it is on its way out. The next one will have the newest revision.
  const Pod* pod = nullptr;
  bool is_outdated = false;
  /// Why its peers cannot count on it, as the end of "waiting for". Empty if they can.
  std::string trouble = {};

  bool is_available() const { return trouble.empty(); }
};

/// How a set's members stand at one moment.
struct Members {
  /// Tells `plan` to wake when that would change by itself.
  Members(const Ref& ref, const ObjectCache& observed, const NameLifetimes& ttls, WallTime time, Plan& plan);

  int count_outdated() const;
  /// Why the set is not whole, in the form of a Member's trouble. Empty if it is.
  std::string first_trouble() const;
  const std::string& name() const { return set.ref.key.name; }

  StatefulSet set;
  const ObjectCache& cache;
  const NameLifetimes& lifetimes;
  WallTime now;
  /// Null until the set's status has caught up with its spec.
  const Unstructured* newest_revision = nullptr;
  Ref newest_revision_ref;
  /// The highest ordinal first.
  std::vector<Member> all;
  /// What holds up the whole set, if anything does.
  std::string obstacle;

 private:
  Member inspect(const Key& key, Plan& plan) const;
};

}  // namespace rollcall::controllers::assist
