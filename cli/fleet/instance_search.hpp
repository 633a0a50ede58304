#pragma once

#include "base/http/client.hpp"
#include "base/loop/event_loop.hpp"
#include "cli/fleet/instance.hpp"
#include "cli/fleet/survey_options.hpp"

namespace rollcall::fleet {

/// Lists the pods that may run Rollcall, in order of name, but for those that have ended or are being deleted. Throws
/// if there are none. `home` is the context's namespace, which is searched if the whole cluster may not be.
std::vector<Instance> find_instances(const SurveyOptions& options, const std::string& home, HttpClient& client,
                                     EventLoop& loop);

}  // namespace rollcall::fleet
