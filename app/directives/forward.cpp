#include "dns/handlers/forward.hpp"

#include <nlohmann/json.hpp>

#include "app/directives/directive.hpp"
#include "base/files.hpp"
#include "dns/forward/host_lookup.hpp"
#include "dns/forward/resolv_conf.hpp"
#include "dns/wire/presentation.hpp"
#include "watch/objects/labels.hpp"

namespace rollcall::directives::forward_directive {
namespace {

constexpr size_t max_upstreams = 15;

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

struct Target {
  SocketAddress address = {};
  bool tls = false;
  std::string server_name = {};
  /// If set, stands for the servers in this file.
  std::string resolv_conf = {};
  /// If set, stands for this host's addresses, with the port of `address`.
  std::string host = {};
};

struct Rule {
  Directive directive;
  std::vector<Target> targets = {};
  dns::Forward::Options handler = {};
  dns::ForwardPolicy policy = {};
  dns::HealthCheck health = {};
  dns::LinkOptions link = {};
  std::vector<SocketAddress> resolvers = {};
  /// `[CERT KEY] [CA]`
  std::vector<std::string> tls_files = {};
  std::string tls_server_name = {};
};

using Rules = std::vector<Rule>;

Target read_target(Line directive, std::string text) {
  Target target{.tls = text.starts_with("tls://")};
  const std::string shown = quote(text);
  if (target.tls || text.starts_with("dns://")) text.erase(0, 6);
  if (text.find("://") != std::string::npos) directive.fail(shown + ": only dns:// and tls:// upstreams are supported");
  if (const size_t percent = text.find('%'); target.tls && percent != std::string::npos) {
    target.server_name = text.substr(percent + 1, text.find_first_of(":]", percent) - percent - 1);
    text.erase(percent, target.server_name.size() + 1);
  }

  if (const auto address = SocketAddress::parse(text, target.tls ? 853 : 53);
      address && !address->address.is_unspecified()) {
    target.address = *address;
  } else if (!target.tls && (text.find('/') != std::string::npos || FileVersion::of(text) != FileVersion())) {
    target.resolv_conf = text;
  } else {
    const size_t colon = std::min(text.find(':'), text.size());
    target.host = to_lower(text.substr(0, colon));
    const auto port = SocketAddress::parse("0.0.0.0" + text.substr(colon), target.tls ? 853 : 53);
    const std::string_view bare =
        std::string_view(target.host).substr(0, target.host.size() - (target.host.ends_with('.') ? 1 : 0));
    if (!port || !watch::is_dns_subdomain(bare) || parse_integer<int>(bare.substr(bare.rfind('.') + 1)) ||
        bare.ends_with(".conf"))
      directive.fail(shown + " is neither an IP address, a host name nor a resolv.conf file");
    target.address = *port;
  }
  return target;
}

void add_rcodes(Line line, std::vector<dns::Rcode>& codes) {
  line.expect_args(1, Directive::unlimited);
  for (size_t i = 0; i < line.args.size(); ++i) codes.push_back(line.rcode(i));
}

void read_health_check(Line line, dns::HealthCheck& health) {
  health.interval = std::max<Duration>(line.duration(0), 10ms);
  for (size_t i = 1; i < line.args.size(); ++i) {
    if (line.choice(i, {"no_rec", "domain"}) == "domain") {
      health.domain = line.domain(++i);
    } else {
      health.recursion_desired = false;
    }
  }
}

/// For each of these, 0 is no limit.
BlockParser::OptionReaders limit_options(Rule& rule) {
  const auto count = [](Line line) {
    const size_t number = line.exactly(1).number(0, 0, INT32_MAX);
    return number > 0 ? number : SIZE_MAX;
  };
  return {{"max_connect_attempts", [&rule, count](Line line) { rule.policy.max_attempts = count(line); }},
          {"max_idle_conns", [&rule, count](Line line) { rule.link.max_idle_connections = count(line); }},
          {"max_age", [&](Line line) {
             rule.link.max_age = line.exactly(1).duration(0) > 0s ? line.duration(0) : Duration::max();
           }}};
}

BlockParser::OptionReaders options_of(Rule& rule) {
  BlockParser::OptionReaders readers{
      {"read_timeout",
       [&](Line line) {
         if ((rule.policy.attempt_timeout = line.exactly(1).duration(0)) == 0s) line.fail("needs a time longer than 0");
       }},
      {"next_on_nodata", [&](Line line) { rule.handler.next_on_no_data = line.as_flag(); }},
      {"source_address", [&](Line line) { rule.link.source = line.exactly(1).server(0).address; }},
      {"resolver",
       [&](Line line) {
         for (size_t i = 0; i < std::max<size_t>(line.args.size(), 1); ++i) rule.resolvers.push_back(line.server(i));
       }},
      {"except",
       [&](Line line) {
         line.expect_args(1, Directive::unlimited);
         std::vector<dns::Name> names = line.zones(0, {}).names();
         names.insert(names.end(), rule.handler.except.names().begin(), rule.handler.except.names().end());
         rule.handler.except = dns::ZoneList(names);
       }},
      {"force_tcp",
       [&](Line line) {
         if (line.as_flag()) rule.handler.transport = rule.health.transport = dns::Transport::tcp;
       }},
      {"prefer_udp",
       [&](Line line) {
         if (line.as_flag() && !rule.handler.transport) rule.handler.transport = dns::Transport::udp;
       }},
      {"expire", [&](Line line) { rule.link.expire = line.exactly(1).duration(0); }},
      {"max_fails", [&](Line line) { rule.health.max_fails = line.exactly(1).number(0, 0, INT32_MAX); }},
      {"health_check", [&](Line line) { read_health_check(line, rule.health); }},
      {"policy",
       [&](Line line) {
         rule.policy.order = static_cast<dns::ForwardPolicy::Order>(
             line.exactly(1).index_of(0, {"random", "round_robin", "sequential"}));
       }},
      {"max_concurrent",
       [&](Line line) {
         // 16-bit IDs must stay plentiful.
         const uint32_t most = std::min(line.exactly(1).number(0, 0, INT32_MAX), 32768U);
         if (most > 0) rule.policy.max_concurrent = most;
       }},
      {"failover", [&](Line line) { add_rcodes(line, rule.policy.failover); }},
      {"next", [&](Line line) { add_rcodes(line, rule.handler.next); }},
      {"failfast_all_unhealthy_upstreams", [&](Line line) { rule.policy.fail_fast = line.as_flag(); }},
      {"tls_servername", [&](Line line) { rule.tls_server_name = line.exactly(1).text(0); }},
      {"tls",
       [&](Line line) {
         line.expect_args(0, 3);
         rule.tls_files = line.args;
       }},
  };
  readers.merge(limit_options(rule));
  return readers;
}

std::vector<Target> expand_targets(const Rule& rule, const config::Process& process) {
  std::vector<Target> targets;
  std::string empty_file;
  for (const Target& target : rule.targets) {
    if (!target.host.empty() && !process.is_offline) {
      const std::string& name =
          target.server_name.empty() && rule.tls_server_name.empty() ? target.host : target.server_name;
      for (const Address& address : dns::look_up_host(target.host, rule.resolvers))
        targets.push_back({{address, target.address.port}, target.tls, name});
      continue;
    }
    if (target.resolv_conf.empty()) {
      targets.push_back(target);
      continue;
    }
    const auto servers = dns::ResolvConf::read(target.resolv_conf).servers;
    if (servers.empty()) empty_file = target.resolv_conf;
    for (const SocketAddress& server : servers) targets.push_back({server});
  }
  if (targets.empty()) throw InputError({empty_file}, "there is no usable nameserver line");
  if (!empty_file.empty()) process.log.warning("forward: {} has no usable nameserver line", empty_file);
  if (targets.size() > max_upstreams) throw InputError(fmt::format("there are more than {} upstreams", max_upstreams));
  return targets;
}

dns::Upstream::Links make_links(const Rule& rule, const Target& target, config::Process& process) {
  EventLoop& loop = process.upstream_loop;
  const auto options_for = [&](const char* protocol) {
    dns::LinkOptions options = rule.link;
    options.server = target.address;
    options.counters = process.metrics.counters(
        expose_link, {{"proxy_name", "forward"}, {"to", target.address.to_string()}, {"proto", protocol}});
    return options;
  };
  if (!target.tls)
    return {dns::make_udp_link(loop, options_for("udp")), dns::make_stream_link(loop, options_for("tcp"))};
  TlsSettings tls;
  if (rule.tls_files.size() % 2 == 1) tls.authorities = read_text_file(rule.tls_files.back());
  if (rule.tls_files.size() >= 2) {
    tls.certificate = read_text_file(rule.tls_files[0]);
    tls.key = read_text_file(rule.tls_files[1]);
  }
  const std::string& name = target.server_name.empty() ? rule.tls_server_name : target.server_name;
  const dns::TlsTarget server{make_tls_client_context(tls), name.empty() ? target.address.address.to_string() : name};
  return {nullptr, dns::make_stream_link(loop, options_for("tcp-tls"), server)};
}

nlohmann::json describe_upstream(const std::string& address, const Rule& rule, const dns::UpstreamCounters& counters) {
  uint64_t replies = 0;
  uint64_t nanoseconds = 0;
  for (const LatencyHistogram& durations : counters.durations) {
    for (const Counter& count : durations.counts) replies += count.get();
    nanoseconds += durations.sum.get();
  }
  const uint64_t failures = counters.failed_probes_in_a_row.get();
  const char* state = replies > 0 ? "up" : "untried";
  if (failures > 0 || (replies == 0 && counters.timeouts.get() > 0))
    state = failures > rule.health.max_fails ? "down" : "doubtful";
  return {{"address", address},
          {"zone", rule.directive.args.front()},
          {"state", state},
          {"replies", replies},
          {"timeouts", counters.timeouts.get()},
          {"meanMicroseconds", nanoseconds / std::max<uint64_t>(replies, 1) / 1000}};
}

void add_handler(const Rule& rule, ChainBuilder& builder) {
  config::Process& process = builder.process();
  dns::Forward::Options options = rule.handler;
  options.fingerprint = rule.directive.to_text();
  std::vector<std::unique_ptr<dns::Upstream>> upstreams;
  for (const Target& target : expand_targets(rule, process)) {
    const std::string name = target.address.to_string();
    options.fingerprint += name + "\n";
    const auto counters = process.metrics.counters(expose_upstream, {{"to", name}});
    counters->failed_probes_in_a_row.set(0);
    upstreams.push_back(std::make_unique<dns::Upstream>(name, make_links(rule, target, process), rule.health, counters,
                                                        process.upstream_loop));
    builder.report_in_status([name, rule, counters](nlohmann::json& status) {
      status["upstreams"].push_back(describe_upstream(name, rule, *counters));
    });
  }
  builder.add<dns::Forward>(
      options, dns::Forwarder::make(std::move(upstreams), rule.policy, process.metrics.counters(expose_totals, {}),
                                    process.upstream_loop));
}

Rule read_rule(Line directive, const BlockParser& parser) {
  Rule rule{directive};
  parser.read_options(directive, options_of(rule));
  directive.expect_args(2, Directive::unlimited);
  rule.handler.zones =
      dns::ZoneList(directive.reading([&] { return corefile::ZoneKey::parse(directive.args[0]).zones; }));
  for (size_t i = 1; i < directive.args.size(); ++i) {
    // One variable may hold several.
    for (const std::string_view text : split(directive.args[i], " "))
      rule.targets.push_back(read_target(directive, std::string(text)));
  }
  if (rule.targets.empty()) directive.fail("needs an upstream");
  for (const Target& target : rule.targets) {
    if (!target.resolv_conf.empty()) parser.needed_file(directive, target.resolv_conf);
  }
  for (std::string& path : rule.tls_files) path = parser.needed_file(directive, parser.in_root(path));
  dns::ForwardPolicy& policy = rule.policy;
  policy.overall_timeout = std::min(std::max(policy.overall_timeout, policy.attempt_timeout),
                                    parser.block.query_timeout.value_or(Duration::max()));
  rule.handler.sets_metadata = parser.block.directives.contains("metadata");
  parser.block.options.recursive = parser.block.options.chaos = true;
  return rule;
}

Rules parse(Lines lines, BlockParser& parser) {
  Rules rules;
  parser.read_each(lines, [&](Line line) { rules.push_back(read_rule(line, parser)); });
  return rules;
}

void build(const Rules& rules, ChainBuilder& builder) {
  for (const Rule& rule : rules) rule.directive.reading([&] { add_handler(rule, builder); });
}

}  // namespace

Descriptor descriptor() {
  Descriptor forward = describe("forward", parse, build);
  forward.register_metrics = [](monitoring::Registry& metrics) { metrics.counters(expose_totals, {}); };
  return forward;
}

}  // namespace rollcall::directives::forward_directive
