#pragma once

#include <boost/icl/interval_set.hpp>

#include "controllers/assist/name_lifetimes.hpp"
#include "controllers/object_cache.hpp"

namespace rollcall::controllers::assist {

/// A PodDisruptionBudget that is not a drain guard.
struct OtherBudget {
  std::string name;
  Selector selector;

  friend bool operator==(const OtherBudget&, const OtherBudget&) = default;
};

/// One pod of an assisted StatefulSet.
struct Member {
  enum class Role { follower, leader, unknown };

  bool is_available() const { return unavailable_reason.empty() && eviction.empty(); }

  Key key;
  std::string revision = {};
  bool is_terminating = false;
  /// `is_outdated`, `is_ready` and `has_stayed_ready` are false while the pod is terminating or being evicted.
  bool is_outdated = false;
  bool is_ready = false;
  /// It has been ready for `minReadySeconds`.
  bool has_stayed_ready = false;
  /// It is ready, but has kept failing `settled-probe`.
  bool is_lagging = false;
  /// The name of a PodDisruptionBudget that selects it and is not the drain guard, or "".
  std::string other_budget = {};
  Role role = Role::follower;
  /// Why the member does not count as available, worded to follow "waiting for". Empty if it is *settled*: ready, no
  /// longer misreported by any DNS cache, and passing its probe.
  std::string unavailable_reason = {};
  /// Set, in the same wording, while an eviction that assist requested may have taken effect.
  std::string eviction = {};
  /// Why its leader label is wrong, if the API server refused to change it.
  std::string label_problem = {};
};

/// A StatefulSet's members, with counts and indexes of them. It is kept from one pass to the next, so that a pass looks
/// only at the pods that have changed or are unavailable.
struct Census {
  /// Everything that a Member depends on apart from its pod. When this changes, the census is rebuilt.
  struct Basis {
    std::string uid;
    int64_t generation = 0;
    std::vector<std::pair<std::string, std::string>> annotations = {};
    std::string newest_revision = {};
    NameLifetimes lifetimes = {};
    std::vector<OtherBudget> other_budgets = {};

    friend bool operator==(const Basis&, const Basis&) = default;
  };
  struct RevisionTally {
    int ready = 0;
    int stayed_ready = 0;
  };

  void add(int ordinal, Member member);
  void remove(int ordinal);
  RevisionTally on_revision(const std::string& revision) const;

  Basis basis = {};
  /// Keyed by ordinal. Pods outside the StatefulSet's range of ordinals are only in `surplus`.
  std::map<int, Member> members = {};
  std::set<int> surplus = {};
  boost::icl::interval_set<int64_t> present = {};
  std::set<int> unavailable = {};
  std::set<int> mislabelled = {};
  std::set<int> outdated_leaders = {};
  std::set<int> outdated_others = {};
  std::map<std::string, RevisionTally> by_revision = {};
  int updated = 0;
  int leaders = 0;
  int of_unknown_role = 0;
  /// How many members have each `other_budget`.
  std::map<std::string, int> by_other_budget = {};

 private:
  void tally(const Member& member, int change);
};

using Censuses = std::map<Key, Census>;

}  // namespace rollcall::controllers::assist
