#pragma once

#include "app/diagnosis/rules.hpp"
#include "dns/forward/stub_client.hpp"

namespace rollcall::diagnosis {

/// What a server says of a name: its records' data, sorted, or else NXDOMAIN or why it failed.
std::vector<std::string> describe_name(const dns::Name& name,
                                       const std::function<dns::Answer(dns::NameView, dns::Type)>& ask);

/// The walk from a name to its Service, StatefulSet, Pod and slices.
struct Explanation {
  /// What the name was taken for.
  dns::Name name;
  /// The links that hold, in order.
  std::vector<std::string> links = {};
  /// As describe_name() gives it. Empty if we may not see enough to tell.
  std::vector<std::string> answer = {};
  /// The first broken link. Set whenever the name does not resolve.
  std::optional<Finding> fault = {};
  Findings remarks = {};
};

/// `name` may be short, as from a pod in `ns`, or an IP address.
Explanation explain(const Snapshot& snapshot, const std::string& name, const std::string& ns, const dns::Name& zone);

}  // namespace rollcall::diagnosis
