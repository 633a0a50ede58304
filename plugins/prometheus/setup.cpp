#include "plugins/common/setup.hpp"

#include "base/os/files.hpp"
#include "dns/wire/presentation.hpp"
#include "plugins/common/certificates.hpp"
#include "plugins/common/follow_file.hpp"
#include "plugins/prometheus/prometheus.hpp"

namespace rollcall::plugins::prometheus_plugin {
namespace {

using dns::TrafficCounters;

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
      out.counter({"coredns_dns_responses_total", "Replies."},
                  labels + Labels{{"rcode", dns::to_text(static_cast<dns::Rcode>(rcode))}} + Labels{{"plugin", name}},
                  source.responses[rcode]);
    }
  }
}

void expose(Exposition& out, const Labels& labels, const std::vector<TrafficCounters>& by_worker) {
  for (const TrafficCounters& counters : by_worker) expose_traffic(out, labels, counters);
}

struct Settings {
  SocketAddress address;
  /// Empty if there is no web configuration, or if an earlier server block has already named the file.
  std::string web_config_file;
};

void read_web_config_option(Line line, BlockParser& parser, Settings& settings) {
  const std::string path = line.exactly(1).text(0);
  if (path.empty()) line.fail("the path is empty");
  const auto [known, is_new] =
      parser.config.web_config_files.emplace(settings.address, config::WebConfigFile{path, line.place});
  if (known->second.path != path)
    line.fail(settings.address.to_string() + " already has another file, at " + known->second.place.to_string());
  if (!is_new) return;
  settings.web_config_file = parser.needed_file(line, path);
  parser.check_files(line, {path}, [path] {
    monitoring::load_web_config(path, [](const std::string& file) { return read_byte_lines(file); });
  });
}

Settings parse(Line directive, BlockParser& parser) {
  Settings settings{parser.serve_over_http(directive, "localhost:9153", "/metrics"), ""};
  const auto read_runtime_metrics = [&](Line line) {
    parser.warn(line.exactly(0), "runtime_metrics: there is no Go runtime to report on; see the process_* metrics");
  };
  parser.read_options(directive, {{"runtime_metrics", read_runtime_metrics},
                                  {"tls", [&](Line line) { read_web_config_option(line, parser, settings); }}});
  return settings;
}

monitoring::WebConfigSource follow_web_config(const std::string& path, ChainBuilder& builder) {
  const auto load = [path, last = monitoring::WebConfig()](dns::FileDependencies& used) mutable {
    auto web = monitoring::load_web_config(path, [&](const std::string& file) { return used.read(file); });
    monitoring::expect_no_less_protection(last, web, path);
    last = web;
    return web;
  };
  const auto followed =
      follow_file<monitoring::WebConfig>(builder, certificate_check_interval, load, ShapesAnswers::no);
  return [followed] { return followed->latest(); };
}

void build(const Settings& settings, ChainBuilder& builder) {
  if (!settings.web_config_file.empty() && !builder.process().is_offline)
    builder.protect_http(settings.address, follow_web_config(settings.web_config_file, builder));
  for (Chain& chain : builder.chains()) {
    const auto counters_for = [&](const std::string& zone, const std::string& view) {
      const Labels labels{{"server", chain.server_label()}, {"zone", zone}, {"view", view}};
      return builder.process().metrics.counters(expose, labels, builder.process().workers);
    };
    std::vector<dns::Prometheus::ByWorker> by_zone;
    for (const dns::Name& zone : chain.zones.names()) by_zone.push_back(counters_for(zone.to_text(), chain.view));
    chain.add<dns::Prometheus>(chain.zones, std::move(by_zone));
    chain.unrouted_hook = std::make_shared<dns::Prometheus>(dns::ZoneList(), std::vector{counters_for("dropped", "")});
  }
}

}  // namespace

Plugin plugin() {
  return describe("prometheus", parse, build);
}

}  // namespace rollcall::plugins::prometheus_plugin
