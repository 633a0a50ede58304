#include <algorithm>

#include "app/config/assembly.hpp"
#include "app/config/setup.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "dns/forward/resolv_conf.hpp"
#include "dns/wire/reverse.hpp"
#include "zones/answer/cluster_zone.hpp"

namespace rollcall::config {
namespace {

constexpr uint32_t max_ttl = 3600;

/// CoreDNS refuses these, so each can also come from the environment, which keeps a Corefile fit for rolling back.
constexpr std::array own_options{
    "manifests", "pod_startup",   "probes",      "controllers", "watch_namespaces",   "explain_denials",
    "state_dir", "state_max_age", "pod_records", "member_ttl",  "member_negative_ttl"};

struct Kubernetes {
  cluster::Settings cluster;
  zones::RecordOptions records;
  cluster::ControllerMode controller = cluster::ControllerMode::off;
  zones::AnswerOptions answers;
  std::optional<uint32_t> member_ttl;
  std::optional<uint32_t> member_negative_ttl;
  Duration startup_timeout = 5s;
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

const std::vector<std::string>& some_args(Line line) {
  line.expect_args(1, Directive::unlimited);
  return line.args;
}

std::set<std::string> read_namespaces(Line line) {
  for (const std::string& name : some_args(line)) {
    if (!watch::is_dns_label(name)) line.fail(quote(name) + " is not a namespace's name");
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

cluster::ControllerMode read_controllers(Line line) {
  line.expect_args(1, 2);
  line.choice(0, {"statefulset"});
  if (line.args.size() == 1) return cluster::ControllerMode::on;
  line.choice(1, {"observe"});
  return cluster::ControllerMode::observe;
}

uint32_t read_ttl(Line line) {
  return line.exactly(1).number(0, 0, max_ttl);
}

Setup::OptionReaders source_options(cluster::SourceSettings& source) {
  return {
      {"manifests", [&](Line line) { source.manifests = some_args(line); }},
      // CoreDNS too uses only the first.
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

Setup::OptionReaders options_of(Kubernetes& k) {
  Setup::OptionReaders readers{
      {"pods", [&](Line line) { k.answers.pods = read_pod_mode(line); }},
      {"ttl", [&](Line line) { k.answers.ttl = read_ttl(line); }},
      {"member_ttl", [&](Line line) { k.member_ttl = read_ttl(line); }},
      {"member_negative_ttl", [&](Line line) { k.member_negative_ttl = read_ttl(line); }},
      {"fallthrough", [&](Line line) { k.answers.fallthrough = line.fallthrough_zones(); }},
      {"namespaces", [&](Line line) { k.records.namespaces.merge(read_namespaces(line)); }},
      {"endpoint_pod_names", [&](Line line) { k.records.endpoint_pod_names = line.as_flag(); }},
      {"ignore",
       [&](Line line) { k.records.ignore_empty_services = !line.exactly(1).choice(0, {"empty_service"}).empty(); }},
      {"labels", [&](Line line) { k.cluster.labels = read_selector(line); }},
      {"namespace_labels", [&](Line line) { k.cluster.namespace_labels = read_selector(line); }},
      {"noendpoints", [&](Line line) { k.cluster.watch_slices = !line.as_flag(); }},
      {"controllers", [&](Line line) { k.controller = read_controllers(line); }},
      {"state_dir", [&](Line line) { k.cluster.state_dir = line.exactly(1).text(0); }},
      {"state_max_age", [&](Line line) { k.cluster.state_max_age = line.exactly(1).duration(0); }},
      {"explain_denials", [&](Line line) { k.answers.explain_denials = read_on_off(line); }},
      {"watch_namespaces", [&](Line line) { k.cluster.namespaces.merge(read_namespaces(line)); }},
      {"pod_records", [&](Line line) { k.cluster.watch_members = read_on_off(line); }},
      {"pod_startup", [&](Line line) { k.cluster.simulation.startup = line.exactly(1).duration(0); }},
      {"probes", [&](Line line) { k.cluster.simulation.probes = read_on_off(line); }},
      {"startup_timeout", [&](Line line) { k.startup_timeout = line.exactly(1).duration(0); }},
  };
  readers.merge(source_options(k.cluster.source));
  return readers;
}

void settle_sidecar(Line directive, Setup& setup, Kubernetes& k) {
  if (!k.cluster.namespace_labels.empty() || k.controller != cluster::ControllerMode::off) {
    directive.fail(
        "watch_namespaces cannot be combined with namespace_labels or controllers, which need the whole cluster");
  }
  k.answers.own_namespaces.insert(k.cluster.namespaces.begin(), k.cluster.namespaces.end());
  if (!directive.has_option("startup_timeout")) k.startup_timeout = {};  // Until it is synced, it forwards.
  setup.config.is_sidecar = true;
}

void settle_zones(Line directive, const Setup& setup, zones::AnswerOptions& answers) {
  answers.zones = directive.zones(0, setup.zones);
  const auto& names = answers.zones.names();
  const auto primary = std::find_if_not(names.begin(), names.end(), dns::is_reverse);
  if (primary == names.end()) directive.fail("needs a zone that is not a reverse zone");
  answers.primary_zone = *primary;
  for (const dns::NameView zone : names) {
    if (zone.size() > zones::ClusterZone::max_zone_size) directive.fail("the zone " + zone.to_text() + " is too long");
  }
}

/// The kubelet appends the node's domains to each pod's, and under `dnsPolicy: Default` we have the node's file.
std::vector<dns::Name> node_search_list() {
  const std::string path = "/etc/resolv.conf";
  return FileVersion::of(path) == FileVersion() ? std::vector<dns::Name>() : dns::ResolvConf::read(path).search;
}

std::vector<Address> own_addresses(const SocketAddress& listener) {
  if (!listener.address.is_unspecified()) return {listener.address};
  std::vector<Address> addresses;
  for (const InterfaceAddress& local : interface_addresses()) {
    if (!local.address.is_loopback()) addresses.push_back(local.address);
  }
  return addresses;
}

}  // namespace

void read_kubernetes(Line directive, Setup& setup) {
  Kubernetes k;
  setup.read_options(with_environment(directive, setup.environment), options_of(k));
  settle_zones(directive, setup, k.answers);
  if (!k.records.namespaces.empty() && !k.cluster.namespace_labels.empty()) {
    directive.fail("namespaces and namespace_labels cannot be combined");
  }

  if (!k.cluster.namespaces.empty()) settle_sidecar(directive, setup, k);
  k.answers.member_ttl = k.member_ttl.value_or(k.answers.ttl);
  k.answers.member_negative_ttl = k.member_negative_ttl.value_or(std::min(1U, k.answers.ttl));
  k.cluster.watch_all_pods = k.records.verified_pods = k.answers.pods == zones::PodMode::verified;
  k.records.pod_records = k.cluster.watch_members = k.cluster.watch_members && k.cluster.watch_slices;
  if (!k.cluster.source.manifests.empty()) {
    if (k.controller == cluster::ControllerMode::observe)
      directive.fail("with manifests the controllers always run, and cannot just observe");
    k.controller = cluster::ControllerMode::off;  // The embedded cluster runs its own.
  } else if (k.cluster.simulation != embedded::Simulation()) {
    directive.fail("pod_startup and probes are only for manifests");
  }
  k.records.only_reported_namespaces = !k.cluster.namespace_labels.empty();
  if (k.records.verified_pods) setup.unserved_autopath.reset();

  setup.add([k](Assembly& assembly) {
    const cluster::Options options{k.records, k.controller, k.answers.primary_zone.view().to_host_text()};
    const cluster::Cluster& cluster = assembly.generation.use_cluster(k.cluster, options, k.startup_timeout);
    zones::AnswerOptions answers = k.answers;
    answers.own_addresses = own_addresses(assembly.address);
    if (assembly.search_path)
      *assembly.search_path = zones::pod_search_path(cluster.catalog(), answers.primary_zone, node_search_list());
    assembly.add<zones::ClusterZone>(cluster.catalog(), std::move(answers));
  });
}

}  // namespace rollcall::config
