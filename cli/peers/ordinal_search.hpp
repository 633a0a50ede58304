#pragma once

#include "base/random.hpp"
#include "cli/peers/discovery.hpp"

namespace rollcall::peers {

/// Finds the members of a large workload by asking for each one's name, since one reply cannot list them all.
///
/// Thousands of pods may wait in this way at once. So a name that has resolved is never asked for again, and a round
/// ends as soon as it has met enough names that do not.
class OrdinalSearch {
 public:
  /// `names` are the full names of all the members.
  explicit OrdinalSearch(const std::vector<std::string>& names);

  /// Counts a member as found, if it is one of those wanted.
  void add(const std::string& name);
  /// Asks for this name unless it has been found. These two throw LookupFailure.
  void ask_for(const std::string& name, const Discovery& discovery);
  /// Asks for some of the missing names, until `enough` have been found in all.
  void run_round(size_t enough, const Discovery& discovery);

  /// The peers that have been found, without their addresses.
  std::vector<Peer> found() const;

 private:
  /// Returns how many of the names do not resolve.
  size_t ask(const std::vector<std::string>& names, const Discovery& discovery);

  std::vector<std::string> names_;
  std::set<std::string> missing_;
  Random random_ = Random::seeded_by_system();
};

}  // namespace rollcall::peers
