#include "plugins/forward/forward_metrics.hpp"

#include <nlohmann/json.hpp>

#include "dns/wire/presentation.hpp"

namespace rollcall::plugins::forward_plugin {

using monitoring::Exposition;
using monitoring::Labels;

/// Newer CoreDNS has the `proxy_*` names, while many dashboards still read the `forward_*` ones.
void expose_upstream(Exposition& out, const Labels& labels, const dns::UpstreamCounters& counters) {
  const Labels proxy{{"proxy_name", "forward"}};
  for (size_t rcode = 0; rcode < counters.durations.size(); ++rcode) {
    const Labels coded = labels + Labels{{"rcode", dns::to_text(static_cast<dns::Rcode>(rcode))}};
    const LatencyHistogram& durations = counters.durations[rcode];
    out.histogram({"coredns_proxy_request_duration_seconds", "Time that upstreams took."}, coded + proxy, durations);
    out.histogram({"coredns_forward_request_duration_seconds", "Time that upstreams took."}, coded, durations);
    for (const Counter& count : durations.counts) {
      out.counter({"coredns_forward_requests_total", "Queries that upstreams answered."}, labels, count);
      out.counter({"coredns_forward_responses_total", "Replies from upstreams."}, coded, count);
    }
  }
  out.counter({"rollcall_forward_timeouts_total", "Queries that an upstream did not answer in time."}, labels,
              static_cast<double>(counters.timeouts.get()));
  out.counter({"coredns_proxy_healthcheck_failures_total", "Failed probes of upstreams."}, labels + proxy,
              counters.failed_probes);
  out.counter({"coredns_forward_healthcheck_failures_total", "Failed probes of upstreams."}, labels,
              counters.failed_probes);
}

void expose_totals(Exposition& out, const Labels& labels, const dns::ForwarderCounters& counters) {
  out.counter({"coredns_forward_healthcheck_broken_total", "Queries that found every upstream down."}, labels,
              counters.all_down);
  out.counter({"coredns_forward_max_concurrent_rejects_total", "Queries refused for max_concurrent."}, labels,
              static_cast<double>(counters.rejected));
}

void expose_link(Exposition& out, const Labels& labels, const dns::LinkCounters& counters) {
  out.counter({"coredns_proxy_conn_cache_hits_total", "Queries over a socket that had served before."}, labels,
              counters.reuses);
  out.counter({"coredns_proxy_conn_cache_misses_total", "Queries that took a new socket."}, labels, counters.openings);
}

nlohmann::json describe_upstream(const std::string& address, const std::string& zone, uint32_t max_fails,
                                 const dns::UpstreamCounters& counters) {
  uint64_t replies = 0;
  uint64_t nanoseconds = 0;
  for (const LatencyHistogram& durations : counters.durations) {
    for (const Counter& count : durations.counts) replies += count.get();
    nanoseconds += durations.sum.get();
  }
  const uint64_t failures = counters.failed_probes_in_a_row.get();
  const char* state = replies > 0 ? "up" : "untried";
  if (failures > 0 || (replies == 0 && counters.timeouts.get() > 0)) state = failures > max_fails ? "down" : "doubtful";
  return {{"address", address},
          {"zone", zone},
          {"state", state},
          {"replies", replies},
          {"timeouts", counters.timeouts.get()},
          {"meanMicroseconds", nanoseconds / std::max<uint64_t>(replies, 1) / 1000}};
}

}  // namespace rollcall::plugins::forward_plugin
