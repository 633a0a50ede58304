#include "app/monitoring/registry.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "dns/wire/presentation.hpp"

namespace rollcall::monitoring {
namespace {

using dns::TrafficCounters;

template <typename T, typename... Args>
std::shared_ptr<T> find_or_make(std::map<Labels, std::shared_ptr<T>>& kept, const Labels& labels, Args... args) {
  auto& slot = kept[labels];
  if (!slot) slot = std::make_shared<T>(args...);
  return slot;
}

Labels with_rcode(const Labels& labels, size_t rcode) {
  return labels + Labels{{"rcode", dns::to_text(dns::Rcode{static_cast<uint16_t>(rcode)})}};
}

void expose_requests(Exposition& out, const Labels& labels, const TrafficCounters::ByTransport& counters) {
  out.histogram({"coredns_dns_request_size_bytes", "Size of queries."}, labels, counters.request_sizes, 1);
  out.histogram({"coredns_dns_response_size_bytes", "Size of replies."}, labels, counters.response_sizes, 1);
  for (size_t family = 0; family < counters.requests.size(); ++family) {
    for (size_t type = 0; type < counters.requests[family].size(); ++type) {
      const Counter& count = counters.requests[family][type];
      if (count.get() == 0) continue;
      const std::string name =
          type < TrafficCounters::types.size() ? dns::to_text(dns::Type{TrafficCounters::types[type]}) : "other";
      out.counter({"coredns_dns_requests_total", "Queries."},
                  labels + Labels{{"family", std::to_string(family + 1)}, {"type", name}}, count);
    }
  }
}

void expose_traffic(Exposition& out, const Labels& labels, const TrafficCounters& counters) {
  out.histogram({"coredns_dns_request_duration_seconds", "Time from reading a query to its reply."}, labels,
                counters.durations);
  out.counter({"coredns_dns_do_requests_total", "Queries with the DO bit."}, labels, counters.dnssec_requests);
  expose_requests(out, labels + Labels{{"proto", "udp"}},
                  counters.transports[static_cast<size_t>(dns::Transport::udp)]);
  expose_requests(out, labels + Labels{{"proto", "tcp"}},
                  counters.transports[static_cast<size_t>(dns::Transport::tcp)]);
  for (const TrafficCounters::BySource& source : counters.sources) {
    const char* const name = source.name;
    for (size_t rcode = 0; name != nullptr && rcode < source.responses.size(); ++rcode) {
      out.counter({"coredns_dns_responses_total", "Replies."}, with_rcode(labels, rcode) + Labels{{"plugin", name}},
                  source.responses[rcode]);
    }
  }
}

void expose_cache(Exposition& out, const Labels& labels, const dns::CacheCounters& counters) {
  for (const auto& [type, side] : {std::pair{"success", &counters.success}, {"denial", &counters.denial}}) {
    const Labels typed = labels + Labels{{"type", type}};
    out.gauge({"coredns_cache_entries", "Entries in the cache."}, typed, static_cast<double>(side->entries.get()));
    out.counter({"coredns_cache_hits_total", "Replies from the cache."}, typed, side->hits);
    out.counter({"coredns_cache_evictions_total", "Entries that made way for others."}, typed, side->evictions);
  }
  for (const Counter* part : {&counters.success.hits, &counters.denial.hits, &counters.misses}) {
    out.counter({"coredns_cache_requests_total", "Queries that reached the cache."}, labels, *part);
  }
  out.counter({"coredns_cache_misses_total", "Queries that the cache could not answer."}, labels, counters.misses);
  out.counter({"coredns_cache_prefetch_total", "Entries refreshed in the background."}, labels, counters.prefetches);
  out.counter({"coredns_cache_served_stale_total", "Replies from expired entries."}, labels, counters.served_stale);
}

/// Newer CoreDNS has the `proxy_*` names, while many dashboards still read the `forward_*` ones.
void expose_upstream(Exposition& out, const Labels& labels, const dns::UpstreamCounters& counters) {
  const Labels proxy{{"proxy_name", "forward"}};
  for (size_t rcode = 0; rcode < counters.durations.size(); ++rcode) {
    const Labels coded = with_rcode(labels, rcode);
    const LatencyHistogram& durations = counters.durations[rcode];
    out.histogram({"coredns_proxy_request_duration_seconds", "Time that upstreams took."}, coded + proxy, durations);
    out.histogram({"coredns_forward_request_duration_seconds", "Time that upstreams took."}, coded, durations);
    for (const Counter& count : durations.counts) {
      out.counter({"coredns_forward_requests_total", "Queries that upstreams answered."}, labels, count);
      out.counter({"coredns_forward_responses_total", "Replies from upstreams."}, coded, count);
    }
  }
  out.counter({"coredns_proxy_healthcheck_failures_total", "Failed probes of upstreams."}, labels + proxy,
              counters.failed_probes);
  out.counter({"coredns_forward_healthcheck_failures_total", "Failed probes of upstreams."}, labels,
              counters.failed_probes);
}

}  // namespace

std::shared_ptr<std::vector<TrafficCounters>> Registry::traffic(const std::string& server, const std::string& zone) {
  return find_or_make(traffic_, {{"server", server}, {"zone", zone}, {"view", ""}}, workers_);
}

std::shared_ptr<dns::CacheCounters> Registry::cache(const std::string& server, const std::string& zones) {
  auto counters = find_or_make(caches_, {{"server", server}, {"zones", zones}, {"view", ""}});
  for (auto* side : {&counters->success, &counters->denial}) side->entries.set(0);  // A new cache is about to start.
  return counters;
}

std::shared_ptr<dns::UpstreamCounters> Registry::upstream(const std::string& address) {
  return find_or_make(upstreams_, {{"to", address}});
}

void Registry::expose(Exposition& out) const {
  for (const auto& [labels, by_worker] : traffic_) {
    for (const TrafficCounters& counters : *by_worker) expose_traffic(out, labels, counters);
  }
  for (const auto& [labels, counters] : caches_) expose_cache(out, labels, *counters);
  for (const auto& [labels, counters] : upstreams_) expose_upstream(out, labels, *counters);
  out.counter({"coredns_forward_healthcheck_broken_total", "Queries that found every upstream down."}, {},
              forwarding_->all_down);
  out.counter({"coredns_forward_max_concurrent_rejects_total", "Queries refused for max_concurrent."}, {},
              static_cast<double>(forwarding_->rejected));
}

void expose_process(Exposition& out, WallTime started) {
  timespec cpu{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  out.counter({"process_cpu_seconds_total", "User and system CPU time."}, {},
              to_seconds(1s * cpu.tv_sec + 1ns * cpu.tv_nsec));
  out.gauge({"process_start_time_seconds", "When the process started."}, {}, to_seconds(started.time_since_epoch()));
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  out.gauge({"process_max_fds", "Limit on open descriptors."}, {}, static_cast<double>(descriptors.rlim_cur));

  double pages = 0;
  double resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> pages >> resident_pages)) return;
  out.gauge({"process_virtual_memory_bytes", "Virtual memory."}, {}, pages * ::getpagesize());
  out.gauge({"process_resident_memory_bytes", "Resident memory."}, {}, resident_pages * ::getpagesize());
  std::error_code ignored;
  const auto open = std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {});
  out.gauge({"process_open_fds", "Open descriptors."}, {}, static_cast<double>(open));
}

}  // namespace rollcall::monitoring
