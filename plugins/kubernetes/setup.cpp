#include "plugins/common/setup.hpp"

#include <algorithm>

#include "base/net/sockets.hpp"
#include "dns/wire/reverse.hpp"
#include "plugins/kubernetes/shared.hpp"
#include "server/cluster/cluster_set.hpp"
#include "zones/answer/cluster_zone.hpp"
#include "zones/answer/fallback.hpp"

namespace rollcall::plugins::kubernetes_plugin {
namespace {

constexpr uint32_t max_ttl = 3600;

/// These options exist only in Rollcall. Each can also be set in the environment, so that the Corefile stays valid for
/// a rollback to CoreDNS. The Helm chart's schema lists them too.
constexpr std::array own_options{
    "manifests",        "manifest_namespace",  "pod_startup", "probes",        "controllers",
    "watch_namespaces", "explain_denials",     "state_dir",   "state_max_age", "pod_records",
    "member_ttl",       "member_negative_ttl", "assist_ttls", "isolate",       "shared_namespaces",
    "unrestricted"};

struct Settings {
  cluster::WatchSettings cluster;
  zones::RecordOptions records;
  cluster::ControllerChoice controllers;
  zones::AnswerOptions answers;
  std::optional<uint32_t> member_ttl;
  std::optional<uint32_t> member_negative_ttl;
  std::optional<controllers::assist::NameLifetimes> assist_ttls;
  Duration startup_timeout = 5s;
  dns::ZoneList multicluster_zones;
  /// The index of this directive's request in Config::cluster_requests. Its request for multi-cluster imports, if any,
  /// comes next.
  size_t request = 0;
};

Directive with_environment(Directive directive, const Environment& environment) {
  for (const char* name : own_options) {
    const std::string variable = "ROLLCALL_" + to_upper(name);
    const std::string value = environment.get(variable);
    const auto words = split(value, " \t\n");
    if (!words.empty() && !directive.has_option(name))
      directive.options.push_back({name, {words.begin(), words.end()}, {}, {variable}});
  }
  return directive;
}

/// Kubernetes sets environment variables for each Service. If the Service's name begins with `rollcall`, they have the
/// same prefix as ours.
bool is_set_for_a_service(const std::string& variable, const Environment& environment) {
  for (const std::string_view marker : {"_SERVICE_HOST", "_SERVICE_PORT", "_PORT"}) {
    for (size_t at = variable.find(marker); at != std::string::npos; at = variable.find(marker, at + 1)) {
      if (!environment.get(variable.substr(0, at) + "_SERVICE_HOST").empty()) return true;
    }
  }
  return false;
}

void warn_of_unknown_variables(BlockParser& parser) {
  std::vector<std::string> known{"ROLLCALL_SOCKET", "ROLLCALL_CACHE_KEY_FILE", "ROLLCALL_LOG_FORMAT"};
  for (const char* name : own_options) known.push_back("ROLLCALL_" + to_upper(name));
  for (const auto& [variable, value] : parser.environment.variables()) {
    if (!variable.starts_with("ROLLCALL_") || std::ranges::count(known, variable) > 0 ||
        is_set_for_a_service(variable, parser.environment))
      continue;
    const std::string meant = nearest(to_upper(variable), known);
    const std::string warning =
        fmt::format("{} is not a Rollcall option, and has no effect unless the Corefile uses it{}", variable,
                    meant.empty() ? "" : "; did you mean " + meant + "?");
    if (std::ranges::count(parser.config.warnings, warning) == 0) parser.config.warnings.push_back(warning);
  }
}

const std::vector<std::string>& some_args(Line line) {
  line.expect_args(1, Directive::unlimited);
  return line.args;
}

std::set<std::string> read_namespaces(Line line) {
  for (const std::string& name : some_args(line)) {
    if (watch::is_dns_label(name)) continue;
    if (line.name != "namespaces") line.fail(quote(name) + " is not a namespace's name");
    line.tolerate(quote(name) + " is not a namespace's name, and matches none");
  }
  return {line.args.begin(), line.args.end()};
}

watch::Selector read_selector(Line line) {
  const std::string text = join(some_args(line), " ");
  return line.reading([&] { return watch::Selector::parse(text); });
}

zones::PodMode read_pod_mode(Line line) {
  return static_cast<zones::PodMode>(line.exactly(1).index_of(0, {"disabled", "insecure", "verified"}));
}

bool read_on_off(Line line) {
  return line.exactly(1).choice(0, {"on", "off"}) == "on";
}

watch::PodRecords read_pod_records(Line line) {
  const std::string choice(line.exactly(1).choice(0, {"on", "all", "off"}));
  if (choice == "off") return watch::PodRecords::off;
  return choice == "on" ? watch::PodRecords::on : watch::PodRecords::all;
}

cluster::ControllerChoice read_controllers(Line line) {
  line.expect_args(1, 2);
  return {.stateful_set = line.choice(0, {"statefulset", "assist"}) == "statefulset",
          .assist = true,
          .observe = line.args.size() == 2 && !line.choice(1, {"observe"}).empty()};
}

uint32_t read_ttl(Line line) {
  return line.exactly(1).number(0, 0, max_ttl);
}

BlockParser::OptionReaders source_options(cluster::SourceSettings& source) {
  return {
      {"manifests", [&](Line line) { source.manifests = some_args(line); }},
      // As in CoreDNS, only the first endpoint is used.
      {"endpoint", [&](Line line) { source.endpoint = line.text(0); }},
      {"tls",
       [&](Line line) {
         source.certificate_file = line.exactly(3).text(0);
         source.key_file = line.text(1);
         source.authorities_file = line.text(2);
       }},
      {"kubeconfig",
       [&](Line line) {
         line.expect_args(1, 2);
         source.kubeconfig = line.text(0);
         if (line.args.size() == 2) source.context = line.text(1);
       }},
  };
}

BlockParser::OptionReaders limit_options(watch::kube::RequestLimits& limits) {
  const auto read_rate = [&](Line line) {
    const std::string& text = line.exactly(1).text(0);
    const auto result = std::from_chars(text.data(), text.data() + text.size(), limits.per_second);
    const bool is_in_range = limits.per_second == 0 || (limits.per_second >= 0.001 && limits.per_second <= 1e9);
    if (result.ec != std::errc() || result.ptr != text.data() + text.size() || !is_in_range)
      line.fail(quote(text) + " is not a rate such as 5 or 0.5");
  };
  return {{"apiserver_qps", read_rate},
          {"apiserver_burst", [&](Line line) { limits.burst = line.exactly(1).number(0, 0, 1'000'000); }},
          {"apiserver_max_inflight", [&](Line line) { limits.in_flight = line.exactly(1).number(0, 0, INT32_MAX); }}};
}

BlockParser::OptionReaders options_of(Settings& settings) {
  BlockParser::OptionReaders readers{
      {"pods", [&](Line line) { settings.answers.pods = read_pod_mode(line); }},
      {"ttl", [&](Line line) { settings.answers.ttl = read_ttl(line); }},
      {"member_ttl", [&](Line line) { settings.member_ttl = read_ttl(line); }},
      {"member_negative_ttl", [&](Line line) { settings.member_negative_ttl = read_ttl(line); }},
      {"assist_ttls",
       [&](Line line) {
         settings.assist_ttls = controllers::assist::NameLifetimes{1s * line.exactly(2).number(0, 0, 86400),
                                                                   1s * line.number(1, 0, 86400)};
       }},
      {"zonal", [&](Line line) { settings.records.zonal = settings.answers.zonal = line.as_flag(); }},
      {"multicluster", [&](Line line) { settings.multicluster_zones = line.zones(0, {}); }},
      {"fallthrough", [&](Line line) { settings.answers.fallthrough = line.fallthrough_zones(); }},
      {"namespaces", [&](Line line) { settings.records.namespaces.merge(read_namespaces(line)); }},
      {"endpoint_pod_names", [&](Line line) { settings.records.endpoint_pod_names = line.as_flag(); }},
      {"ignore",
       [&](Line line) {
         if (line.args.empty()) return line.tolerate("has no effect without empty_service");
         settings.records.ignore_empty_services = !line.exactly(1).choice(0, {"empty_service"}).empty();
       }},
      {"labels", [&](Line line) { settings.cluster.labels = read_selector(line); }},
      {"namespace_labels", [&](Line line) { settings.cluster.namespace_labels = read_selector(line); }},
      {"noendpoints", [&](Line line) { settings.cluster.watch_slices = !line.as_flag(); }},
      {"controllers", [&](Line line) { settings.controllers = read_controllers(line); }},
      {"state_dir", [&](Line line) { settings.cluster.state_dir = line.exactly(1).text(0); }},
      {"state_max_age", [&](Line line) { settings.cluster.state_max_age = line.exactly(1).duration(0); }},
      {"explain_denials", [&](Line line) { settings.answers.explain_denials = read_on_off(line); }},
      {"watch_namespaces", [&](Line line) { settings.cluster.namespaces.merge(read_namespaces(line)); }},
      {"pod_records", [&](Line line) { settings.cluster.members = read_pod_records(line); }},
      {"pod_startup", [&](Line line) { settings.cluster.simulation.startup = line.exactly(1).duration(0); }},
      {"manifest_namespace",
       [&](Line line) { settings.cluster.simulation.default_namespace = *read_namespaces(line.exactly(1)).begin(); }},
      {"probes", [&](Line line) { settings.cluster.simulation.probes = read_on_off(line); }},
      {"startup_timeout", [&](Line line) { settings.startup_timeout = line.exactly(1).duration(0); }},
  };
  for (const char* name : watch::Isolation::option_names)
    readers[name] = [&](Line line) {
      line.reading([&] { settings.records.isolation.set_option(line.name, line.args); });
    };
  readers.merge(source_options(settings.cluster.source));
  readers.merge(limit_options(settings.cluster.request_limits));
  return readers;
}

void configure_sidecar(Line directive, Settings& settings) {
  if (!settings.cluster.namespace_labels.empty() || settings.controllers.stateful_set) {
    directive.fail(
        "watch_namespaces cannot be combined with namespace_labels or `controllers statefulset`, which need the whole "
        "cluster");
  }
  // A sidecar knows only part of the zone, so it cannot transfer it.
  settings.records.transferable = false;
  settings.records.only_whole_services = !settings.cluster.labels.empty() && settings.cluster.watch_slices;
}

void configure_isolation(Line directive, Settings& settings) {
  for (const char* name : watch::Isolation::option_names) {
    if (directive.has_option(name) && !directive.has_option("isolate"))
      directive.fail(fmt::format("{} needs isolate", name));
    if (std::ranges::count(directive.options, name, &Directive::name) > 1)
      directive.fail(fmt::format("{} is given twice; keep one line", name));
  }
  if (!settings.records.isolation.is_on()) return;
  for (const char* name : {"labels", "namespace_labels", "watch_namespaces"}) {
    if (directive.has_option(name))
      directive.fail(fmt::format("isolate must see every Pod and Namespace, so it cannot be combined with {}", name));
  }
  settings.cluster.watch_all_pods = true;
}

/// One server block without `isolate` defeats the isolation of the others.
void warn_of_partial_isolation(BlockParser& parser) {
  const auto isolates = [](const cluster::Request& request) { return request.records.isolation.hides_names(); };
  const auto& requests = parser.config.cluster_requests;
  const std::string warning = "only some kubernetes directives have isolate, so the others show every tenant's names";
  if (std::ranges::any_of(requests, isolates) && !std::ranges::all_of(requests, isolates) &&
      std::ranges::count(parser.config.warnings, warning) == 0)
    parser.config.warnings.push_back(warning);
}

void configure_zones(Line directive, const BlockParser& parser, zones::AnswerOptions& answers) {
  answers.zones = directive.zones(0, parser.zones);
  const auto& names = answers.zones.names();
  const auto primary = std::find_if_not(names.begin(), names.end(), dns::is_reverse);
  if (primary == names.end()) directive.fail("needs a zone that is not a reverse zone");
  answers.primary_zone = *primary;
  for (const dns::NameView zone : names) {
    if (zone.size() > zones::ClusterZone::max_zone_size) directive.fail("the zone " + zone.to_text() + " is too long");
  }
}

/// Makes the watches collect what the block's other directives need.
void configure_extras(Line directive, const BlockParser& parser, Settings& settings) {
  zones::RecordOptions& records = settings.records;
  for (Line external : parser.source.lines_named("k8s_external")) {
    records.external = true;
    records.external_headless |= external.has_option("headless");
  }
  records.transferable = parser.block.options.transfers;
  records.pod_details =
      settings.answers.pods == zones::PodMode::verified && parser.block.directives.contains("metadata");
  if (records.external || records.zonal) settings.cluster.detail = watch::Detail::full;
  if (records.zonal && !settings.cluster.watch_slices) directive.fail("zonal cannot be combined with noendpoints");
}

/// Removes the multi-cluster zones from the directive's own zones.
void configure_multicluster(Line directive, Settings& settings) {
  std::vector<dns::Name> own = settings.answers.zones.names();
  for (const dns::Name& zone : settings.multicluster_zones.names()) {
    if (std::erase(own, zone) == 0)
      directive.fail("the multicluster zone " + zone.to_text() + " is not one of this directive's");
    if (!settings.cluster.source.manifests.empty())
      directive.fail("multicluster needs an API server, and not manifests");
  }
  if (const auto primary = std::ranges::find_if_not(own, dns::is_reverse); primary != own.end())
    settings.answers.primary_zone = *primary;
  settings.answers.zones = dns::ZoneList(std::move(own));
}

Settings for_imports(const Settings& own) {
  Settings settings = own;
  cluster::WatchSettings& cluster = settings.cluster;
  cluster.imports = settings.records.imported = settings.answers.imported = true;
  cluster.watch_all_pods = settings.records.verified_pods = false;
  cluster.members = settings.records.pod_records = watch::PodRecords::off;
  settings.records.zonal = settings.answers.zonal = false;
  cluster.state_dir.clear();
  settings.controllers = {};
  settings.answers.pods = zones::PodMode::disabled;
  settings.answers.zones = own.multicluster_zones;
  ++settings.request;
  return settings;
}

std::vector<Address> own_addresses(const SocketAddress& listener) {
  if (!listener.address.is_unspecified()) return {listener.address};
  std::vector<Address> addresses;
  for (const InterfaceAddress& local : interface_addresses()) {
    if (!local.address.is_loopback()) addresses.push_back(local.address);
  }
  return addresses;
}

cluster::Request request_for(const Settings& settings, const config::BlockConfig& block) {
  const zones::AnswerOptions& answers = settings.answers;
  // In a real cluster, pods may get their answers from CoreDNS or from a plain cache, which usually keep them for 30 s.
  const Duration usual = settings.controllers == cluster::ControllerChoice() ? 0s : 30s;
  const auto least = settings.assist_ttls.value_or(controllers::assist::NameLifetimes{usual, usual});
  cluster::Request request{settings.cluster,
                           settings.records,
                           settings.controllers,
                           answers.primary_zone.view().to_host_text(),
                           {std::max<Duration>(1s * answers.member_ttl, least.address),
                            std::max<Duration>(1s * answers.member_negative_ttl, least.denial)},
                           settings.startup_timeout};
  if (!request.records.namespaces.empty() || request.records.only_reported_namespaces) {
    for (const SocketAddress& listener : block.listeners({})) {
      for (const Address& address : own_addresses(listener)) request.records.own_addresses.insert(address);
    }
  }
  return request;
}

Settings parse(Line written, BlockParser& parser) {
  const Directive directive = with_environment(written, parser.environment);
  Settings settings;
  warn_of_unknown_variables(parser);
  parser.read_options(directive, options_of(settings));
  configure_zones(directive, parser, settings.answers);
  configure_multicluster(directive, settings);
  configure_extras(directive, parser, settings);
  if (!settings.records.namespaces.empty() && !settings.cluster.namespace_labels.empty()) {
    directive.fail("namespaces and namespace_labels cannot be combined");
  }

  if (!settings.cluster.namespaces.empty()) {
    configure_sidecar(directive, settings);
    if (!directive.has_option("startup_timeout")) settings.startup_timeout = {};
    parser.config.role = config::Role::sidecar;
  }
  settings.answers.member_ttl = settings.member_ttl.value_or(settings.answers.ttl);
  settings.answers.member_negative_ttl = settings.member_negative_ttl.value_or(std::min(1U, settings.answers.ttl));
  settings.cluster.watch_all_pods = settings.records.verified_pods = settings.answers.pods == zones::PodMode::verified;
  configure_isolation(directive, settings);
  if (!settings.cluster.watch_slices) settings.cluster.members = watch::PodRecords::off;
  settings.records.pod_records = settings.cluster.members;
  if (!settings.cluster.source.manifests.empty()) {
    if (settings.controllers.observe)
      directive.fail("with manifests the controllers always run, and cannot just observe");
    settings.controllers = {};  // The embedded cluster runs its own.
  } else if (settings.cluster.simulation != embedded::Simulation()) {
    directive.fail("manifest_namespace, pod_startup and probes are only for manifests");
  }
  settings.records.only_reported_namespaces = !settings.cluster.namespace_labels.empty();

  std::vector<cluster::Request>& requests = parser.config.cluster_requests;
  settings.request = requests.size();
  requests.push_back(request_for(settings, parser.block));
  if (!settings.multicluster_zones.names().empty())
    requests.push_back(request_for(for_imports(settings), parser.block));
  warn_of_partial_isolation(parser);
  return settings;
}

/// `home` is the index of the request for the local cluster's objects.
void add_zones(const Settings& settings, size_t home, ChainBuilder& builder) {
  const std::set<std::string>& watched = settings.cluster.namespaces;
  for (Chain& chain : builder.chains()) {
    zones::AnswerOptions answers = settings.answers;
    answers.own_addresses = own_addresses(chain.address);
    const auto& zone = chain.add<zones::ClusterZone>(builder.clusters().catalog(settings.request), std::move(answers),
                                                     builder.clusters().catalog(home));
    chain.metadata_sources.push_back(&zone);
    chain.search_path_sources.push_back(&zone);
    chain.zone_sources.push_back(&zone);
    if (settings.request == home) chain.shared.get<LocalClusterZone>().handler = &zone;
    if (!watched.empty())
      chain.insert_before(
          zone, std::make_unique<zones::Fallback>(zone, zones::Fallback::Namespaces(watched.begin(), watched.end()),
                                                  !settings.cluster.labels.empty()));
  }
}

void build(const Settings& settings, ChainBuilder& builder) {
  add_zones(settings, settings.request, builder);
  if (!settings.multicluster_zones.names().empty()) add_zones(for_imports(settings), settings.request, builder);
}

}  // namespace

Plugin plugin() {
  return describe("kubernetes", parse, build,
                  {.options_with_surplus = {{"ttl", 1}, {"ignore", 1}, {"startup_timeout", 1}}});
}

}  // namespace rollcall::plugins::kubernetes_plugin
