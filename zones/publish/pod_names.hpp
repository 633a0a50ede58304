#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "zones/publish/joined_objects.hpp"

namespace rollcall::zones {

/// Finds the pods behind client addresses, for `rollcall top`. That command looks at the last minute's queries, so this
/// class also remembers the pods that have recently given up an address.
class PodNames {
 public:
  PodNames(const JoinedObjects& objects, const Catalog& catalog) : objects_(objects), catalog_(catalog) {}

  /// Must be called before the change is applied to the objects.
  void note_change(const watch::Change& change, WallTime now);

  /// Returns `namespace/name` for each address whose pod is known, or `namespace/?` if only the namespace is. An
  /// address that several pods have had, such as a node's, is left out.
  std::map<Address, std::string> find(const std::set<Address>& addresses, WallTime now) const;

 private:
  struct Departure {
    WallTime time;
    Address address;
    std::string pod;
  };

  const JoinedObjects& objects_;
  const Catalog& catalog_;
  /// The pods that have given up an address or are about to, oldest first.
  std::deque<Departure> departures_;
};

}  // namespace rollcall::zones
