#pragma once

#include "diagnosis/snapshot/snapshot.hpp"
#include "dns/wire/name.hpp"

namespace rollcall::explanation {

/// A pod's search list and `ndots`, as in the resolv.conf that the kubelet writes.
struct SearchList {
  /// Returns the search list of a pod in the namespace `ns` that has the default DNS policy, ClusterFirst.
  static SearchList usual(const std::string& ns, const dns::Name& zone);
  static SearchList of_pod(const watch::Field& pod, const dns::Name& zone);

  /// The names that are tried for `text`, in order.
  std::vector<dns::Name> candidates(const std::string& text) const;

  std::vector<std::string> domains;
  size_t ndots = 1;
  bool uses_cluster_dns = true;
};

}  // namespace rollcall::explanation
