#pragma once

#include "base/http/client.hpp"
#include "base/loop/event_loop.hpp"
#include "cli/fleet/instance.hpp"
#include "cli/fleet/survey_options.hpp"

namespace rollcall::fleet {

/// Lists the pods that may run Rollcall, sorted by name, without those that have finished or are being deleted. Throws
/// if there are none. If RBAC forbids listing all namespaces, it searches kube-system and `home`, the context's
/// namespace.
std::vector<Instance> find_instances(const SurveyOptions& options, const std::string& home, HttpClient& client,
                                     EventLoop& loop);

}  // namespace rollcall::fleet
