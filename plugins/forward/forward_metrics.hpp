#pragma once

#include <nlohmann/json_fwd.hpp>

#include "dns/forward/forwarder.hpp"
#include "server/monitoring/exposition.hpp"

// What `forward` shows in /metrics and in `rollcall status`.

namespace rollcall::plugins::forward_plugin {

void expose_upstream(monitoring::Exposition& out, const monitoring::Labels& labels,
                     const dns::UpstreamCounters& counters);
void expose_totals(monitoring::Exposition& out, const monitoring::Labels& labels,
                   const dns::ForwarderCounters& counters);
void expose_link(monitoring::Exposition& out, const monitoring::Labels& labels, const dns::LinkCounters& counters);

nlohmann::json describe_upstream(const std::string& address, const std::string& zone, uint32_t max_fails,
                                 const dns::UpstreamCounters& counters);

}  // namespace rollcall::plugins::forward_plugin
