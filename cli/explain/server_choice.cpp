#include "cli/explain/server_choice.hpp"

#include <functional>

namespace rollcall::explanation {

ServerChoice choose_servers(const std::vector<Candidate>& candidates, const std::string& node) {
  const auto all_that = [&](const std::function<bool(const Candidate&)>& holds) {
    std::vector<const Candidate*> found;
    for (const Candidate& candidate : candidates) {
      if (holds(candidate)) found.push_back(&candidate);
    }
    return found;
  };
  const auto is_local_cache = [&](const Candidate& each) {
    return each.instance->node == node &&
           (each.role == "node" || (each.role.empty() && each.instance->belongs_to("daemonset")));
  };
  // CoreDNS, or a server that hangs, cannot say whom it has seen. So evidence for other servers does not rule it out.
  const auto with_unknown = [&](ServerChoice choice) {
    const auto unknown = all_that([&](const Candidate& each) {
      return each.role.empty() && (each.instance->has_kube_dns_label || is_local_cache(each));
    });
    choice.servers.insert(choice.servers.end(), unknown.begin(), unknown.end());
    if (!unknown.empty()) choice.reason += ". It may also use the servers that cannot be asked";
    return choice;
  };
  if (auto seen = all_that(&Candidate::has_seen_client); !seen.empty())
    return with_unknown({std::move(seen), "the pod's queries arrived there in the last minute"});
  if (auto busy = all_that([&](const Candidate& each) { return is_local_cache(each) && each.takes_pod_queries; });
      !busy.empty())
    return with_unknown({std::move(busy), "the pod has been quiet, but its node's other pods use this node cache"});

  auto likely =
      all_that([](const Candidate& each) { return each.role != "node" && each.instance->has_kube_dns_label; });
  if (likely.empty())
    likely = all_that([](const Candidate& each) { return each.role == "central" && each.takes_pod_queries; });
  if (likely.empty()) likely = all_that([](const Candidate& each) { return each.role == "central"; });
  const auto caches = all_that(is_local_cache);
  likely.insert(likely.begin(), caches.begin(), caches.end());
  return {std::move(likely), "no server has seen the pod in the last minute, so it may use any of these"};
}

}  // namespace rollcall::explanation
