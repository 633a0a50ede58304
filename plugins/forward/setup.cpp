#include "plugins/common/setup.hpp"

#include <nlohmann/json.hpp>

#include "base/net/sockets.hpp"
#include "base/os/files.hpp"
#include "dns/forward/https/link.hpp"
#include "dns/forward/resolv_conf.hpp"
#include "plugins/forward/forward.hpp"
#include "plugins/forward/forward_metrics.hpp"
#include "plugins/forward/forward_subscription.hpp"
#include "plugins/forward/shared.hpp"

namespace rollcall::plugins::forward_plugin {
namespace {

/// As in CoreDNS, a resolv.conf file or a host name counts as one target.
constexpr size_t max_targets = 15;
/// How long start-up or a reload waits for the first lookup of an upstream's host name.
constexpr Duration host_timeout = 4s;

enum class Scheme { dns, tls, https };

struct Target {
  bool is_encrypted() const { return scheme != Scheme::dns; }

  SocketAddress address = {};
  Scheme scheme = Scheme::dns;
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
  bool uses_get = false;
};

using Rules = std::vector<Rule>;

/// This is strict, so that a mistyped address or file name is reported and not looked up as a host name.
bool is_host_name(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  return dns::Name::parse(text) &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string_view::npos &&
         !parse_integer<int>(text.substr(text.rfind('.') + 1)) && !text.ends_with(".conf");
}

/// Takes the scheme off the front of `text`.
Scheme take_scheme(Line directive, std::string& text) {
  const size_t end = text.find("://");
  if (end == std::string::npos) return Scheme::dns;
  const std::string shown = quote(text);
  const std::string name = text.substr(0, end);
  text.erase(0, end + 3);
  if (name == "dns") return Scheme::dns;
  if (name == "tls") return Scheme::tls;
  if (name == "quic" || name == "grpc" || name == "https3")
    directive.fail(shown + ": " + name + ":// is outside what Rollcall sets out to do; use tls:// or https://");
  if (name != "https") directive.fail(shown + ": only dns://, tls:// and https:// upstreams are supported");
  if (text.find('/') != std::string::npos) directive.fail(shown + ": leave out the path, which is always /dns-query");
  return Scheme::https;
}

Target read_target(Line directive, std::string text) {
  const std::string shown = quote(text);
  Target target{.scheme = take_scheme(directive, text)};
  const uint16_t scheme_port = target.scheme == Scheme::https ? 443 : target.scheme == Scheme::tls ? 853 : 53;
  if (const size_t percent = text.find('%'); target.is_encrypted() && percent != std::string::npos) {
    target.server_name = text.substr(percent + 1, text.find_first_of(":]", percent) - percent - 1);
    text.erase(percent, target.server_name.size() + 1);
  }

  if (const auto address = SocketAddress::parse(text, scheme_port);
      address && (!address->address.is_unspecified() || !text.starts_with(':') || text == "::")) {
    target.address = *address;
  } else if (!target.is_encrypted() &&
             (text.find('/') != std::string::npos || FileVersion::of(text) != FileVersion())) {
    target.resolv_conf = text;
  } else {
    const size_t colon = std::min(text.find(':'), text.size());
    target.host = to_lower(text.substr(0, colon));
    const auto port = SocketAddress::parse("0.0.0.0" + text.substr(colon), scheme_port);
    if (!port || !is_host_name(target.host))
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
    const size_t number = line.exactly(1).number(0, 0, UINT32_MAX);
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
      {"max_fails", [&](Line line) { rule.health.max_fails = line.exactly(1).number(0, 0, UINT32_MAX); }},
      {"doh_method",
       [&](Line line) {
         rule.uses_get = line.exactly(1).choice(0, {"GET", "POST"}) == "GET";
       }},
      {"health_check", [&](Line line) { read_health_check(line, rule.health); }},
      {"policy",
       [&](Line line) {
         rule.policy.order = static_cast<dns::ForwardPolicy::Order>(
             line.exactly(1).index_of(0, {"random", "round_robin", "sequential"}));
       }},
      {"max_concurrent",
       [&](Line line) {
         // Message IDs have 16 bits, and a random one must usually be free.
         constexpr uint32_t most = 32768;
         const uint32_t given = line.exactly(1).number(0, 0, INT32_MAX);
         rule.policy.max_concurrent = given == 0 ? most : std::min(given, most);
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

/// Puts the servers of each resolv.conf file in its place.
std::vector<Target> expand_files(const Rule& rule, const Log& log) {
  std::vector<Target> targets;
  std::string empty_file;
  for (const Target& target : rule.targets) {
    if (target.resolv_conf.empty()) {
      targets.push_back(target);
      continue;
    }
    const auto servers = dns::ResolvConf::read(target.resolv_conf).servers;
    if (servers.empty()) empty_file = target.resolv_conf;
    for (const SocketAddress& server : servers) targets.push_back({server});
  }
  if (targets.empty()) throw InputError({empty_file}, "there is no usable nameserver line");
  if (!empty_file.empty()) log.warning("forward: {} has no usable nameserver line", empty_file);
  for (const Target& target : targets) {
    if (target.address.scope == unknown_scope) {
      log.warning("forward: {} is on an interface that does not exist here; reload once it does",
                  target.address.address.to_string());
    }
  }
  return targets;
}

/// Null unless a target needs it.
std::shared_ptr<boost::asio::ssl::context> make_tls_context(const Rule& rule) {
  if (std::ranges::none_of(rule.targets, &Target::is_encrypted)) return nullptr;
  // An empty file must not pass for no file, which would mean the system's roots, or no client certificate.
  const auto read_pem = [](const std::string& path) {
    std::string text = read_text_file(path);
    if (text.empty()) throw InputError({path}, "is empty");
    return text;
  };
  TlsSettings tls;
  if (rule.tls_files.size() % 2 == 1) tls.authorities = read_pem(rule.tls_files.back());
  if (rule.tls_files.size() >= 2) {
    tls.certificate = read_pem(rule.tls_files[0]);
    tls.key = read_pem(rule.tls_files[1]);
  }
  return make_tls_client_context(tls);
}

/// At start-up, a host name without an address fails only the queries that need it. On a reload it is an error, so that
/// the old configuration keeps running.
std::shared_ptr<dns::UpstreamHost> find_or_resolve(const std::string& name, const Rule& rule,
                                                   config::Process& process) {
  std::erase_if(process.upstream_hosts, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<dns::UpstreamHost>& known = process.upstream_hosts[{name, rule.resolvers}];
  if (auto host = known.lock()) return host;
  auto host = dns::UpstreamHost::start(name, rule.resolvers, process.upstream_loop, process.log);
  if (!host->await_addresses(host_timeout) && process.is_reloading)
    throw InputError("cannot find an address for " + quote(name));
  known = host;
  return host;
}

/// The part of a URL that names the server.
std::string authority_of(const std::string& server_name, uint16_t port) {
  const std::string host = server_name.find(':') == std::string::npos ? server_name : "[" + server_name + "]";
  return port == 443 ? host : host + ":" + std::to_string(port);
}

/// Makes the upstream at one of a target's addresses. For a host name that happens on the upstream thread.
struct UpstreamMaker {
  config::Process& process;
  dns::LinkOptions link;
  dns::HealthCheck health;
  std::optional<dns::TlsTarget> tls = {};
  std::optional<dns::DohOptions> https = {};
  /// A host name's addresses come and go, and so must their metrics.
  bool is_host = false;

  template <typename Counters>
  std::shared_ptr<Counters> counters(monitoring::Registry::Expose<Counters> show, const Labels& labels) const {
    return is_host ? process.metrics.transient_counters(show, labels) : process.metrics.counters(show, labels);
  }

  std::unique_ptr<dns::Upstream> operator()(const SocketAddress& address) const {
    const std::string name = address.to_string();
    const auto options_for = [&](const char* protocol) {
      dns::LinkOptions options = link;
      options.server = address;
      options.counters = counters(expose_link, {{"proxy_name", "forward"}, {"to", name}, {"proto", protocol}});
      return options;
    };
    EventLoop& loop = process.upstream_loop;
    dns::Upstream::Links links{tls ? nullptr : dns::make_udp_link(loop, options_for("udp")),
                               tls && https ? dns::make_https_link(loop, options_for("https"), *tls, *https)
                                            : dns::make_stream_link(loop, options_for(tls ? "tcp-tls" : "tcp"), tls)};
    if (!tls) links.for_workers = std::make_shared<dns::LinkOptions>(options_for("udp"));
    const auto counted = counters(expose_upstream, {{"to", name}});
    counted->failed_probes_in_a_row.set(0);
    return std::make_unique<dns::Upstream>(name, std::move(links), health, counted, loop);
  }
};

std::string server_name_of(const Target& target, const Rule& rule) {
  for (const std::string& name : {target.server_name, rule.tls_server_name, target.host}) {
    if (!name.empty()) return name.substr(0, name.find_last_not_of('.') + 1);
  }
  return target.address.address.to_string();
}

void report_upstreams(const Rule& rule, const std::vector<dns::UpstreamTarget>& targets, ChainBuilder& builder) {
  builder.report_in_status([targets, zone = rule.directive.args.front(), max_fails = rule.health.max_fails,
                            &metrics = builder.process().metrics](nlohmann::json& status) {
    std::set<SocketAddress> shown;
    for (const dns::UpstreamTarget& target : targets) {
      for (const SocketAddress& address : target.addresses()) {
        const auto counters = metrics.transient_counters(expose_upstream, {{"to", address.to_string()}});
        if (shown.insert(address).second)
          status["upstreams"].push_back(describe_upstream(address.to_string(), zone, max_fails, *counters));
      }
    }
  });
}

/// In a node cache, returns the servers of a `forward` to the cluster DNS server, and otherwise nothing. No other
/// server may be shown a proof of the shared secret. `next` and `failover` act on replies, so they need plain
/// forwarding.
std::vector<SocketAddress> servers_to_subscribe_to(const Rule& rule, const config::Process& process) {
  std::vector<SocketAddress> servers;
  for (const Target& target : rule.targets) {
    if (target.is_encrypted() || !target.host.empty() || !target.resolv_conf.empty()) return {};
    servers.push_back(target.address);
  }
  if (std::ranges::none_of(servers, [&](const SocketAddress& server) { return server.address == process.cluster_dns; }))
    return {};
  if (rule.handler.next.empty() && !rule.handler.next_on_no_data && rule.policy.failover.empty()) return servers;
  process.log.warning("{}: with next or failover, this forward is a plain cache, and does not subscribe",
                      rule.directive.place.to_string());
  return {};
}

void add_handler(const Rule& rule, ChainBuilder& builder) {
  config::Process& process = builder.process();
  dns::Forward::Options options = rule.handler;
  options.fingerprint = rule.directive.to_text();

  const auto tls_context = make_tls_context(rule);
  std::vector<dns::UpstreamTarget> targets;
  for (const Target& target : expand_files(rule, process.log)) {
    options.fingerprint += target.address.to_string() + "\n";
    UpstreamMaker maker{.process = process, .link = rule.link, .health = rule.health, .is_host = !target.host.empty()};
    const std::string server_name = server_name_of(target, rule);
    if (target.is_encrypted()) maker.tls = {tls_context, server_name, &process.handshake_loop};
    if (target.scheme == Scheme::https) maker.https = {authority_of(server_name, target.address.port), rule.uses_get};
    targets.push_back({target.address, maker});
    if (maker.is_host && !process.is_offline) targets.back().host = find_or_resolve(target.host, rule, process);
  }
  report_upstreams(rule, targets, builder);
  const auto forwarder = dns::Forwarder::make(std::move(targets), rule.policy,
                                              process.metrics.counters(expose_totals, {}), process.upstream_loop);
  for (Chain& chain : builder.chains())
    chain.shared.get<ForwardHandlers>().plain.push_back(&chain.add<dns::Forward>(options, forwarder));
  if (const auto servers = servers_to_subscribe_to(rule, process); !servers.empty())
    add_subscription(servers, rule.link.source, builder);
}

/// These forms work in Rollcall, but CoreDNS would refuse them after a rollback.
void warn_where_coredns_refuses(const Rule& rule, const BlockParser& parser) {
  const auto warn = [&](const std::string& what) { parser.warn(rule.directive, "forward: CoreDNS refuses " + what); };
  if (rule.link.max_age < rule.link.expire) warn("a max_age that is less than expire");
  if (std::ranges::count(rule.policy.failover, dns::Rcode::no_error) > 0) warn("failover NOERROR");
  if (!rule.tls_server_name.empty() &&
      std::ranges::any_of(rule.targets, [](const Target& each) { return !each.server_name.empty(); }))
    warn("tls_servername beside an upstream's own name; here the upstream's wins");
}

Rule read_rule(Line directive, const BlockParser& parser) {
  Rule rule{directive};
  parser.read_options(directive, options_of(rule));
  directive.expect_args(2, Directive::unlimited);
  rule.handler.zones =
      dns::ZoneList(directive.reading([&] { return corefile::ZoneKey::parse(directive.args[0]).zones; }));
  for (size_t i = 1; i < directive.args.size(); ++i) {
    // An environment variable may expand to several upstreams.
    for (const std::string_view text : split(directive.args[i], " "))
      rule.targets.push_back(read_target(directive, std::string(text)));
  }
  if (rule.targets.empty()) directive.fail("needs an upstream");
  if (rule.targets.size() > max_targets) directive.fail(fmt::format("there are more than {} upstreams", max_targets));
  for (const Target& target : rule.targets) {
    // The name goes into an HTTP header, so it must be checked.
    const std::string name = server_name_of(target, rule);
    if (target.scheme == Scheme::https && !Address::parse(name) && !is_host_name(to_lower(name)))
      directive.fail("the server name " + quote(name) + " is neither a host name nor an IP address");
  }
  warn_where_coredns_refuses(rule, parser);

  std::vector<std::string> files;
  for (const Target& target : rule.targets) {
    if (!target.resolv_conf.empty()) files.push_back(parser.needed_file(directive, target.resolv_conf));
  }
  parser.check_files(directive, files, [rule] { expand_files(rule, Log::discarding()); });
  for (std::string& path : rule.tls_files) path = parser.needed_file(directive, parser.in_root(path));
  parser.check_files(directive, rule.tls_files, [rule] { make_tls_context(rule); });

  dns::ForwardPolicy& policy = rule.policy;
  policy.udp_size = dns::udp_size_to_offer(parser.block.options.udp_limit);
  policy.overall_timeout = std::min(std::max(policy.overall_timeout, policy.attempt_timeout),
                                    parser.block.query_timeout.value_or(Duration::max()));
  rule.handler.sets_metadata = parser.block.directives.contains("metadata");
  parser.block.options.recursive = parser.block.options.chaos = true;
  return rule;
}

Rules parse(Lines lines, BlockParser& parser) {
  Rules rules;
  parser.read_each(lines, [&](Line line) { rules.push_back(read_rule(line, parser)); });
  for (Rule& rule : rules) rule.handler.is_last_forward = &rule == &rules.back();
  return rules;
}

void build(const Rules& rules, ChainBuilder& builder) {
  for (const Rule& rule : rules) rule.directive.reading([&] { add_handler(rule, builder); });
}

}  // namespace

Plugin plugin() {
  Plugin forward = describe("forward", parse, build,
                            {.chained_options = {{"max_fails", 1},
                                                 {"max_connect_attempts", 1},
                                                 {"tls_servername", 1},
                                                 {"expire", 1},
                                                 {"max_age", 1},
                                                 {"max_idle_conns", 1},
                                                 {"read_timeout", 1},
                                                 {"doh_method", 1},
                                                 {"policy", 1},
                                                 {"max_concurrent", 1},
                                                 {"source_address", 1}},
                             .is_strict = true});
  forward.register_metrics = [](monitoring::Registry& metrics) { metrics.counters(expose_totals, {}); };
  return forward;
}

}  // namespace rollcall::plugins::forward_plugin
