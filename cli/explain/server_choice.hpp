#pragma once

#include <string>
#include <vector>

#include "cli/fleet/instance.hpp"

namespace rollcall::explanation {

/// What is known of one DNS pod that a client may be using.
struct Candidate {
  const fleet::Instance* instance;
  /// `central`, `node` or `sidecar`. It is empty if the pod did not answer, or does not run Rollcall.
  std::string role = {};
  std::string isolation = {};
  /// Its sample of the last minute has a query that came straight from the client.
  bool has_seen_client = false;
  bool takes_pod_queries = false;
};

struct ServerChoice {
  std::vector<const Candidate*> servers;
  /// A phrase that says why.
  std::string reason;
};

/// Decides which servers a pod on `node` uses. That depends on the kubelet's flags and on the data plane, which the API
/// does not show, so it goes by where queries arrive. Without such evidence it chooses every likely server.
ServerChoice choose_servers(const std::vector<Candidate>& candidates, const std::string& node);

}  // namespace rollcall::explanation
