#include "app/commands/diagnosis.hpp"

#include <nlohmann/json.hpp>

#include "app/commands/exit_code.hpp"
#include "app/commands/terminal.hpp"
#include "app/control/socket.hpp"
#include "app/diagnosis/explanation.hpp"
#include "base/text.hpp"
#include "embedded/manifests/manifest_loader.hpp"

namespace rollcall::commands {
namespace {

using diagnosis::Finding;
using diagnosis::Findings;
using diagnosis::Snapshot;
using watch::Json;

void print(const Finding& finding, const Style& style) {
  const std::string headline = printable(finding.headline());
  fmt::print("{}\n  fix: {}\n", finding.is_error() ? style.bad(headline) : style.warning(headline),
             printable(finding.fix));
}

void print(const Json& value) {
  fmt::print("{}\n", value.dump(2, ' ', false, Json::error_handler_t::replace));
}

Json to_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) list.push_back(finding.to_json());
  return list;
}

std::vector<std::string> hidden_kinds(const Snapshot& snapshot) {
  std::vector<std::string> names;
  for (const watch::Kind kind : snapshot.hidden) names.emplace_back(info(kind).plural);
  if (!names.empty())
    fmt::print(stderr, "no right to list {}, so this is only what can be seen without them\n", join(names, ", "));
  return names;
}

/// Also settles the namespace and the zone, if the flags left them open.
Snapshot snapshot_for(ExplainOptions& options, const Environment& environment) {
  const cluster::SourceSettings& source = options.source;
  if (!source.manifests.empty()) return Snapshot::by_simulating(source.manifests);
  if (source.kubeconfig.empty() && source.context.empty() && !control::find_servers(environment).empty()) {
    fmt::print(stderr, "reading the running local server; for a cluster, give --kubeconfig or --context\n");
    const Json state = control::ask(control::choose_server(environment), {{"do", "show"}});
    if (options.zone.empty()) options.zone = state.at("zone");
    return Snapshot::of_list(watch::Field(state)["objects"]);
  }

  const watch::kube::Access access = source.access(environment);
  if (options.ns.empty()) options.ns = access.home_namespace;
  // The namespace is the label before `svc`, or may be the last.
  const std::string name = to_lower(options.name);
  const auto labels = split(std::string_view(name).substr(0, (name + ".").rfind(".svc.")), ".");
  const bool is_reverse = Address::parse(name) || labels.empty() || labels.back() == "arpa";
  return Snapshot::of_cluster(
      access, is_reverse ? std::set<std::string>{""} : std::set{options.ns, std::string(labels.back())});
}

Json compare_servers(const ExplainOptions& options, const diagnosis::Explanation& explanation) {
  Json reports = Json::array();
  for (const std::string& server : options.servers) {
    dns::StubClient client({dns::parse_server(server)}, options.tcp ? dns::Transport::tcp : dns::Transport::udp);
    bool reached = true;
    const auto answer = diagnosis::describe_name(explanation.name, [&](dns::NameView name, dns::Type type) {
      dns::Answer reply = client.ask(name, type);
      reached &= reply.is_conclusive();
      return reply;
    });
    const char* verdict = !reached                       ? "failed"
                          : explanation.answer.empty()   ? "unchecked"
                          : answer == explanation.answer ? "agrees"
                                                         : "stale";
    reports.push_back({{"server", server}, {"verdict", verdict}, {"answer", answer}});
  }
  return reports;
}

void print(const diagnosis::Explanation& explanation, const Json& servers, const Style& style) {
  fmt::print("{}\n", style.bold(explanation.name.view().to_host_text()));
  for (const std::string& link : explanation.links) fmt::print("  {} {}\n", style.good("ok"), printable(link));
  for (const std::string& line : explanation.answer) fmt::print("answer: {}\n", line);
  if (explanation.fault) print(*explanation.fault, style);
  for (const Finding& remark : explanation.remarks) {
    if (remark.is_error() && (!explanation.fault || explanation.fault->code != remark.code)) print(remark, style);
  }
  for (const Json& report : servers) {
    const std::string verdict = report["verdict"];
    const std::string line = fmt::format("server {} {}: {}", report["server"].get<std::string>(),
                                         verdict == "stale" ? "is stale" : verdict, join(report["answer"], ", "));
    fmt::print("{}\n", verdict == "agrees" ? style.good(line) : style.bad(line));
  }
}

/// What the API server would refuse becomes a finding, so that one run shows it all.
Snapshot read_files(const std::vector<std::string>& paths, const std::string& ns, Findings& findings) {
  embedded::ParseOptions parsing{.default_namespace = ns.empty() ? "default" : ns};
  parsing.on_refused = [&](const Place& place, const std::string& cause) {
    findings.push_back(
        {Finding::Severity::error, "invalid", cause, "correct it; the API server would refuse this object", "", place});
  };
  embedded::ManifestSet manifests;
  const auto add = [&](const std::string& path, const std::string& shown) {
    for (const auto& manifest : embedded::parse_manifests(read_text_file(path), shown, parsing))
      embedded::add_manifest(manifests, manifest);
  };
  std::vector<std::string> named = paths;
  if (std::erase(named, "-") > 0) add("/dev/stdin", "<stdin>");
  for (const auto& [path, version] : embedded::find_manifest_files(named)) add(path, path);
  return Snapshot::of_manifests(manifests);
}

}  // namespace

dns::Name parse_zone(const std::string& text) {
  const auto zone = dns::Name::parse(text);
  if (!zone || zone->view().size() > 200) throw InputError("--zone: " + quote(text) + " is not a domain name");
  return *zone;
}

int explain(const ExplainOptions& given, const Environment& environment) {
  ExplainOptions options = given;
  const Snapshot snapshot = snapshot_for(options, environment);
  const dns::Name zone = parse_zone(options.zone.empty() ? "cluster.local" : options.zone);
  const auto explanation =
      diagnosis::explain(snapshot, options.name, options.ns.empty() ? "default" : options.ns, zone);
  const Json servers = compare_servers(options, explanation);
  const auto hidden = hidden_kinds(snapshot);

  if (options.json) {
    print(Json{{"name", explanation.name.view().to_host_text()},
               {"resolves", !explanation.fault},
               {"answer", explanation.answer},
               {"links", explanation.links},
               {"fault", explanation.fault ? explanation.fault->to_json() : Json()},
               {"findings", to_json(explanation.remarks)},
               {"servers", servers},
               {"hidden", hidden}});
  } else {
    print(explanation, servers, Style(environment));
  }
  const bool all_agree =
      std::all_of(servers.begin(), servers.end(), [](const Json& report) { return report["verdict"] == "agrees"; });
  return !explanation.fault && all_agree ? exit_done : exit_failed;
}

int check(const CheckOptions& options, const Environment& environment) {
  const bool live = !options.source.kubeconfig.empty() || !options.source.context.empty();
  if (live == !options.paths.empty())
    throw InputError("give either paths to check (- for standard input), or --kubeconfig");
  Findings findings;
  const Snapshot snapshot = live ? Snapshot::of_cluster(options.source.access(environment), {options.ns})
                                 : read_files(options.paths, options.ns, findings);
  for (Finding& finding : diagnosis::check_everything(snapshot)) findings.push_back(std::move(finding));
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::tie(a.place.file, a.place.line) < std::tie(b.place.file, b.place.line);
  });

  const auto errors =
      std::count_if(findings.begin(), findings.end(), [](const Finding& finding) { return finding.is_error(); });
  const auto hidden = hidden_kinds(snapshot);
  if (options.json) {
    print(Json{{"findings", to_json(findings)},
               {"errors", errors},
               {"warnings", std::ssize(findings) - errors},
               {"hidden", hidden}});
  } else {
    for (const Finding& finding : findings) print(finding, Style(environment));
    fmt::print(stderr, "objects: {}, errors: {}, warnings: {}\n", snapshot.objects.size(), errors,
               std::ssize(findings) - errors);
  }
  return errors == 0 ? exit_done : exit_failed;
}

}  // namespace rollcall::commands
