#pragma once

#include <set>
#include <string>

#include "cli/top/traffic.hpp"

namespace rollcall::commands {

/// Distinguishes the NXDOMAINs that a search list causes from missing names that a client really wanted. A query does
/// not say which it is, so this goes by the shape of the name.
class SearchSteps {
 public:
  SearchSteps(const std::vector<Traffic::Query>& queries, const std::string& zone);

  /// If the missing `name` is only a step in a search list, returns the name that the client wanted. Otherwise returns
  /// "".
  std::string stem_of(const std::string& name) const;

 private:
  std::string before_zone(const std::string& name) const;
  std::string stem_under_svc(const std::string& prefix) const;

  std::string suffix_;
  std::set<std::string> stems_;
};

}  // namespace rollcall::commands
