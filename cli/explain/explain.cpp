#include "cli/explain/explain.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/common/cluster_snapshot.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/common/findings.hpp"
#include "cli/common/isolation_settings.hpp"
#include "cli/explain/explanation.hpp"
#include "cli/explain/live.hpp"
#include "diagnosis/mentions/host_syntax.hpp"
#include "server/control/socket.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::commands {
namespace {

using diagnosis::Snapshot;
using explanation::Explanation;
using explanation::OfflineServer;
using watch::Json;

/// Also fills in the namespace and the zone, if no flag gave them. With `--corefile`, the snapshot's isolation rules
/// are left for the caller to take from that file. `settings` is set to where they came from, if any were found.
Snapshot snapshot_for(ExplainOptions& options, const Environment& environment, std::string& settings) {
  const cluster::SourceSettings& source = options.source;
  const auto take_isolation = [&](Snapshot& snapshot, const Snapshot& objects) {
    FoundIsolation found = find_isolation("", environment, objects);
    snapshot.isolation = std::move(found.rules);
    settings = std::move(found.source);
  };
  if (!source.manifests.empty()) {
    Snapshot snapshot = Snapshot::by_simulating(source.manifests, options.ns.empty() ? "default" : options.ns);
    if (snapshot.others.empty() && snapshot.all(watch::Kind::namespace_object).size() == snapshot.objects.size())
      throw InputError("there are no objects in " + join(source.manifests, ", ") +
                       "; did the command that makes them fail?");
    if (options.corefile.empty()) take_isolation(snapshot, snapshot);
    return snapshot;
  }
  if (const auto local =
          source.kubeconfig.empty() && source.context.empty() ? control::find_embedded(environment) : std::nullopt) {
    const Json state = control::ask(*local, {{"do", "show"}});
    if (options.zone.empty()) options.zone = state.at("zone");
    Snapshot snapshot = Snapshot::of_list(watch::Field(state)["objects"]);
    for (const auto& [name, args] : state.value("isolation", watch::Isolation::Options()))
      snapshot.isolation.set_option(name, args);
    if (snapshot.isolation.is_on()) settings = "the running local server";
    return snapshot;
  }

  const watch::kube::Access access = source.access(environment);
  if (options.ns.empty()) options.ns = access.home_namespace;
  // The name's namespace is the label before `svc`, or may be its last label. With a Corefile, a rewrite may lead to
  // any namespace.
  const std::string name = to_lower(options.name);
  const auto labels = split(std::string_view(name).substr(0, (name + ".").rfind(".svc.")), ".");
  std::set<std::string> namespaces{""};
  if (!Address::parse(name) && !labels.empty() && labels.back() != "arpa") {
    namespaces = {options.ns, std::string(labels.back())};
    if (!options.corefile.empty()) namespaces.insert("");
  }
  Snapshot snapshot = diagnosis::list_cluster(access, namespaces, Progress(environment));
  if (options.corefile.empty()) take_isolation(snapshot, diagnosis::list_dns_settings(access));
  return snapshot;
}

explanation::Asker find_asker(const ExplainOptions& options, const Snapshot& snapshot, const dns::Name& zone) {
  const std::string ns = options.ns.empty() ? "default" : options.ns;
  if (options.from.empty()) return {ns, explanation::SearchList::usual(ns, zone)};
  const watch::PackedDocument* pod = snapshot.find({watch::Kind::pod, {ns, options.from}});
  if (pod == nullptr)
    throw InputError(fmt::format("--from: no pod {} can be seen in namespace {}", quote(options.from), ns));
  const watch::Pod view = watch::pod_from_json(*pod);
  return {ns, explanation::SearchList::of_pod(watch::Field(*pod), zone),
          view.holds_addresses() ? view.addresses.front() : Address(), view.is_on_host_network,
          view.declares_dns_port()};
}

/// A server sees the address of this machine, and not that of the pod. Returns what `isolate` leaves of the name for
/// such a client, unless that is the same.
std::optional<std::vector<std::string>> answer_for_outsider(const Explanation& explanation,
                                                            const OfflineServer& offline) {
  if (!offline.isolation().hides_names()) return std::nullopt;
  const auto answer_for = [&](const Address& client) {
    return explanation::describe_name(
        explanation.name, [&](dns::NameView name, dns::Type type) { return offline.ask(name, type, client).answer; });
  };
  const auto answer = answer_for(OfflineServer::outside_client());
  return answer != answer_for(OfflineServer::unrestricted_client()) ? std::optional(answer) : std::nullopt;
}

Json compare_servers(const ExplainOptions& options, const Explanation& explanation, const OfflineServer& offline) {
  const auto for_outsider = answer_for_outsider(explanation, offline);
  Json reports = Json::array();
  for (const std::string& server : options.servers) {
    dns::StubClient client({dns::parse_server(server)}, options.tcp ? dns::Transport::tcp : dns::Transport::udp);
    bool reached = true;
    bool has_records = false;
    const auto answer = explanation::describe_name(explanation.name, [&](dns::NameView name, dns::Type type) {
      dns::Answer reply = client.ask(name, type);
      reached &= reply.is_conclusive();
      has_records |= !reply.records.empty();
      return reply;
    });
    const char* verdict = answer == explanation.answer ? "agrees" : "stale";
    const bool depends_on_client = reached && for_outsider && answer != explanation.answer &&
                                   (answer == for_outsider || !has_records || explanation.fault);
    if (explanation.answer.empty() || depends_on_client) verdict = "unchecked";
    if (explanation.route.is_forwarded) verdict = has_records ? "resolves" : "denies";
    reports.push_back({{"server", server},
                       {"verdict", reached ? verdict : "failed"},
                       {"answer", answer},
                       {"dependsOnClient", depends_on_client}});
  }
  return reports;
}

bool is_success(const Json& report) {
  return report["verdict"] == "agrees" || report["verdict"] == "resolves" || report["dependsOnClient"];
}

/// A resolver asks for A and AAAA at each step.
size_t queries_for(const Explanation& explanation) {
  const bool asks_both =
      !explanation.name.view().first_label().starts_with('_') && !explanation.name.to_text().ends_with(".arpa.");
  return explanation.search.size() * (asks_both ? 2 : 1);
}

void print_route(const Explanation& explanation, const ExplainOptions& options) {
  for (const Explanation::Step& step :
       explanation.search.size() > 1 ? explanation.search : std::vector<Explanation::Step>())
    fmt::print("  tries {}: {}\n", step.name.view().to_host_text(), printable(step.outcome));
  if (const size_t steps = explanation.search.size(); steps > 1) {
    fmt::print(
        "  cost: {} queries, {} for each step, and more if the node has search domains. The full name with a final dot "
        "takes one step\n",
        queries_for(explanation), queries_for(explanation) / steps);
  }
  const OfflineServer::Result& route = explanation.route;
  if (route.rewritten_name) fmt::print("  rewritten to {}\n", route.rewritten_name->view().to_host_text());
  if (!options.corefile.empty() && !route.block.empty())
    fmt::print("  answered by {} in the block at {}\n", route.directive.empty() ? "no directive" : route.directive,
               printable(route.block));
  if (route.is_forwarded && !explanation.fault)
    fmt::print("{}, so an upstream answers{}\n",
               explanation.service ? "this Corefile does not serve it" : "it is outside the cluster",
               options.servers.empty() ? "; give --server to ask" : "");
}

void print_explanation(const Explanation& explanation, const Json& servers, const ExplainOptions& options,
                       const Style& style) {
  fmt::print("{}\n", style.bold(explanation.name.view().to_host_text()));
  print_route(explanation, options);
  for (const std::string& link : explanation.links) fmt::print("  {} {}\n", style.good("ok"), printable(link));
  for (const std::string& line : explanation.answer) fmt::print("answer: {}\n", line);
  if (explanation.fault) print_finding(*explanation.fault, style);
  for (const diagnosis::Finding& remark : explanation.remarks) {
    const bool matters = remark.is_error() || remark.code == "other-tenant" || remark.object.starts_with("Pod ");
    if (matters && (!explanation.fault || explanation.fault->code != remark.code)) print_finding(remark, style);
  }
  for (const Json& report : servers) {
    const std::string verdict = report["verdict"];
    const std::string line = fmt::format("server {} {}: {}", report["server"].get<std::string>(),
                                         verdict == "stale" ? "is stale" : verdict, join(report["answer"], ", "));
    fmt::print("{}\n", is_success(report) ? style.good(line) : style.bad(line));
    if (report["dependsOnClient"])
      fmt::print("  with `isolate`, the answer depends on who asks; use --from POD --live to ask as a pod\n");
    if (verdict == "stale" && options.corefile.empty())
      fmt::print("  unless its Corefile changes this name; pass --corefile to find out\n");
  }
}

/// The settings are read from objects or files, and the pod may use a server that does not have them.
void print_settings(const std::string& source, const watch::Isolation& isolation) {
  if (source.empty())
    return fmt::print("settings: the defaults, with no isolation; --from POD --live asks the running server\n");
  const std::string rules =
      isolation.is_on() ? "isolate " + join(isolation.options().at("isolate"), " ") : "no isolation";
  fmt::print("settings: {}, from {}; --from POD --live asks the running server\n", rules, printable(source));
}

Json explanation_to_json(const Explanation& explanation, const ExplainOptions& options) {
  Json search = Json::array();
  for (const Explanation::Step& step : explanation.search)
    search.push_back({{"name", step.name.view().to_host_text()}, {"outcome", step.outcome}});
  const OfflineServer::Result& route = explanation.route;
  const bool is_unknown =
      explanation.fault ? explanation.fault->code == explanation::not_simulated : route.is_forwarded;
  return {{"name", explanation.name.view().to_host_text()},
          {"resolves", is_unknown ? Json() : Json(!explanation.fault)},
          {"search", search},
          {"queries", queries_for(explanation)},
          {"block", options.corefile.empty() ? Json() : Json(route.block)},
          {"directive", route.directive},
          {"rewritten", route.rewritten_name ? Json(route.rewritten_name->view().to_host_text()) : Json()},
          {"answer", explanation.answer},
          {"links", explanation.links},
          {"fault", explanation.fault ? explanation.fault->to_json() : Json()},
          {"findings", findings_to_json(explanation.remarks)}};
}

}  // namespace

dns::Name parse_zone(const std::string& text) {
  const auto zone = dns::Name::parse(text);
  if (!zone || zone->view().size() > 200) throw InputError("--zone: " + quote(text) + " is not a domain name");
  return *zone;
}

int explain(const ExplainOptions& given, const Environment& environment) {
  ExplainOptions options = given;
  if (given.name.find_first_of(", ") != std::string::npos) throw InputError(quote(given.name) + " is not one name");
  if (const std::string host = diagnosis::host_in(given.name); !host.empty() && host != given.name) {
    fmt::print(stderr,
               "note: DNS is asked only for the host, {}. A program that looks up more than that gets NXDOMAIN\n",
               printable(host));
    options.name = host;
  }
  if (const watch::Key pod = watch::Key::parse(options.from); !pod.ns.empty())
    std::tie(options.ns, options.from) = std::tie(pod.ns, pod.name);
  if (options.live) return explain_live(options, environment);
  std::string settings = options.corefile;
  Snapshot snapshot = snapshot_for(options, environment, settings);
  dns::Name zone = parse_zone(options.zone.empty() ? "cluster.local" : options.zone);
  const OfflineServer server(options.corefile.empty() ? OfflineServer::usual_corefile(zone, snapshot.isolation)
                                                      : corefile::read_corefile(options.corefile, environment),
                             snapshot, options.corefile.empty() ? Environment() : environment,
                             find_asker(options, snapshot, zone).client());
  if (!options.corefile.empty()) snapshot.isolation = server.isolation();
  if (given.zone.empty()) zone = server.cluster_zone().value_or(zone);
  const explanation::Asker asker = find_asker(options, snapshot, zone);
  const Explanation explanation = explanation::explain(snapshot, server, options.name, asker, zone);
  const Json servers = compare_servers(options, explanation, server);
  const auto hidden = report_hidden_kinds(snapshot);

  if (options.json) {
    Json report = explanation_to_json(explanation, options);
    report.update(
        Json{{"servers", servers}, {"hidden", hidden}, {"settings", settings.empty() ? Json() : Json(settings)}});
    print_json(report);
  } else {
    print_explanation(explanation, servers, options, Style(environment));
    print_settings(settings, snapshot.isolation);
  }
  return !explanation.fault && std::all_of(servers.begin(), servers.end(), is_success) ? exit_done : exit_failed;
}

}  // namespace rollcall::commands
