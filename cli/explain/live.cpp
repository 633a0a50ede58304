#include "cli/explain/live.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/explain/explanation.hpp"
#include "cli/explain/server_choice.hpp"
#include "cli/fleet/survey.hpp"
#include "cli/top/traffic.hpp"
#include "dns/wire/reverse.hpp"
#include "server/control/traffic_json.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::commands {
namespace {

using explanation::Candidate;
using fleet::Instance;
using watch::Field;
using watch::Json;

Json find_running_pod(const fleet::Survey& survey, const watch::Key& key) {
  Json found;
  const bool may_list = survey.list(watch::Kind::pod, key.ns, [&](const Field& pod) {
    if (pod["metadata"]["name"].text() == key.name) found = pod.json();
  });
  if (!may_list) throw std::runtime_error("you may not list the pods in namespace " + key.ns);
  if (found.is_null())
    throw InputError(fmt::format("--from: there is no pod {} in namespace {}", quote(key.name), key.ns));
  if (!watch::pod_from_json(found).holds_addresses())
    throw InputError(fmt::format("--from: pod {} has no address to ask from", key.to_string()));
  return found;
}

/// Whether the pod's resolver first asks a server in the pod itself, as it does with the sidecar.
bool has_own_resolver(const Field& spec) {
  const std::vector<Field> servers = spec["dnsConfig"]["nameservers"].items();
  return spec["dnsPolicy"].text() == "None" && !spec["hostNetwork"].flag() && !servers.empty() &&
         servers.front().address().is_loopback();
}

/// Also fills in `zone`, if it is empty and a server knows it.
std::vector<Candidate> find_candidates(fleet::Survey& survey, const Field& pod, std::string& zone) {
  const std::vector<Address> addresses = watch::pod_from_json(pod.json()).addresses;
  survey.skip([&](const Instance& each) {
    return each.belongs_to("daemonset") && each.node != pod["spec"]["nodeName"].text();
  });
  if (has_own_resolver(pod["spec"])) survey.keep_only(Instance::from_pod(pod));
  std::vector<Candidate> candidates;
  for (const Instance& instance : survey.instances()) candidates.push_back({&instance});
  survey.ask(
      [](const Instance&) {
        return Row{"top", fmt::format("--sample={}", control::default_sample_limit)};
      },
      [&](const Instance& instance, const Field& reply) {
        const Traffic traffic = Traffic::from_json(reply);
        if (zone.empty()) zone = traffic.zone;
        const Field server = reply["server"];
        const bool has_seen_client = std::ranges::any_of(traffic.queries, [&](const Traffic::Query& query) {
          return !query.is_relayed && std::ranges::count(addresses, query.client) > 0;
        });
        *std::ranges::find(candidates, &instance, &Candidate::instance) = {
            &instance, server["role"].string(), server["isolation"]["state"].string(), has_seen_client,
            server["podQueries"]["recent"].flag()};
      });
  return candidates;
}

explanation::ServerChoice choose_for(const watch::Key& pod, const Field& spec,
                                     const std::vector<Candidate>& candidates) {
  if (has_own_resolver(spec)) return {{&candidates.front()}, "the pod's first name server is in the pod itself"};
  explanation::ServerChoice choice = explanation::choose_servers(candidates, spec["nodeName"].string());
  if (choice.servers.empty())
    throw std::runtime_error("found no server that the pod may use; see rollcall status --all");
  const bool has_own_servers = spec["dnsPolicy"].text() == "None" || !diagnosis::uses_cluster_dns(spec);
  if (has_own_servers && !choice.servers.front()->has_seen_client) {
    throw std::runtime_error(fmt::format(
        "the dnsPolicy of pod {} gives it other name servers than the cluster's, and no Rollcall has seen it lately",
        pod.to_string()));
  }
  return choice;
}

Row query_command(const std::string& name, const Field& pod, const dns::Name& zone) {
  const dns::Name given = explanation::name_or_reverse(name);
  Row command{"query", "--", watch::pod_from_json(pod.json()).addresses.front().to_string()};
  for (const dns::Name& each :
       dns::is_reverse(given) ? std::vector{given} : explanation::SearchList::of_pod(pod, zone).candidates(name))
    command.push_back(each.to_text());
  return command;
}

/// Summarises the reply of `rollcall query`.
Json read_steps(const Field& reply) {
  Json result{{"search", Json::array()}, {"resolves", false}, {"answer", Json::array()}, {"hiddenService", nullptr}};
  for (const Field& step : reply["steps"].required().items()) {
    const auto answer = step["answer"].json().get<Row>();
    const bool is_found = step["found"].flag();
    result["search"].push_back({{"name", step["name"].string()}, {"outcome", is_found ? "found" : join(answer, ", ")}});
    if (is_found) result.update({{"resolves", true}, {"answer", answer}});
    if (!step["hiddenService"].text().empty()) result["hiddenService"] = step["hiddenService"].string();
  }
  return result;
}

/// Returns a report for each chosen server. One that could not be asked has a `failure`.
Json ask_chosen(fleet::Survey& survey, const std::vector<Candidate>& candidates,
                const explanation::ServerChoice& choice, const Row& command) {
  std::set<const Instance*> asked;
  for (const Candidate* server : choice.servers) {
    if (!server->role.empty()) asked.insert(server->instance);
  }
  // A node cache is not told why a name is absent, so one cluster DNS server that isolates is asked for the reason.
  const auto witness = std::ranges::max_element(candidates, {}, [](const Candidate& each) {
    return std::tuple(each.role == "central", each.isolation != "off", each.takes_pod_queries);
  });
  const bool has_witness = witness->role == "central" && witness->isolation != "off" && !witness->isolation.empty();
  if (has_witness) asked.insert(witness->instance);

  std::map<const Instance*, Json> results;
  survey.ask_again(
      asked, [&](const Instance&) { return command; },
      [&](const Instance& instance, const Field& reply) { results[&instance] = read_steps(reply); });

  Json reports = Json::array();
  for (const Candidate* server : choice.servers) {
    const Instance& instance = *server->instance;
    Json& report = reports.emplace_back(instance.to_json());
    report.update({{"role", server->role}, {"isolation", server->isolation}});
    if (!results.contains(&instance)) {
      const bool is_other = instance.outcome == Instance::Outcome::other_program;
      report["failure"] =
          is_other ? "it runs " + instance.image + ", which is not Rollcall and hides no names" : instance.failure;
      continue;
    }
    report.update(results.at(&instance));
    if (server->role == "node" && results.contains(witness->instance) && server->isolation == witness->isolation &&
        report["search"] == results.at(witness->instance)["search"])
      report["hiddenService"] = results.at(witness->instance)["hiddenService"];
  }
  return reports;
}

std::string render_live_result(const Field& report, const Style& style) {
  if (report["failure"].present())
    return "  " + style.bad("cannot be asked: " + printable(report["failure"].text())) + "\n";
  std::string text;
  for (const Field& step : report["search"].items())
    text += fmt::format("  tries {}: {}\n", printable(step["name"].text()), printable(step["outcome"].text()));
  for (const Field& line : report["answer"].items())
    text += "  " + style.good("answer: " + printable(line.text())) + "\n";
  if (!report["resolves"].flag()) text += "  " + style.bad("does not resolve") + "\n";
  if (report["hiddenService"].present()) {
    text += fmt::format("  other-tenant: `isolate` {} Service {} from this pod\n",
                        report["isolation"].text() == "observing" ? "would hide" : "hides",
                        printable(report["hiddenService"].text()));
  }
  return text;
}

/// Servers that say the same are printed together.
void print_live_reports(const Field& reports, const Style& style) {
  std::map<std::string, std::string> headings_by_result;
  for (const Field& report : reports.items()) {
    std::string heading = report["pod"].string();
    if (const std::string_view role = report["role"].text(); !role.empty())
      heading += role == "node" ? ", a node cache" : role == "sidecar" ? ", a sidecar" : ", a cluster DNS server";
    if (!report["isolation"].text().empty()) heading += ", isolation " + report["isolation"].string();
    headings_by_result[render_live_result(report, style)] += style.bold(printable(heading)) + "\n";
  }
  for (const auto& [result, headings] : headings_by_result) fmt::print("{}{}", headings, result);
  if (headings_by_result.size() > 1) fmt::print("{}\n", style.warning("The servers' answers differ."));
}

}  // namespace

int explain_live(const ExplainOptions& options, const Environment& environment) {
  fleet::SurveyOptions where;
  where.source = options.source;
  where.selector = options.selector;
  fleet::Survey survey(where, environment);
  const watch::Key key{options.ns.empty() ? survey.home_namespace() : options.ns, options.from};
  const Json object = find_running_pod(survey, key);
  const Field pod(object);

  std::string zone = options.zone;
  const std::vector<Candidate> candidates = find_candidates(survey, pod, zone);
  const explanation::ServerChoice choice = choose_for(key, pod["spec"], candidates);

  const Json reports = ask_chosen(survey, candidates, choice,
                                  query_command(options.name, pod, parse_zone(zone.empty() ? "cluster.local" : zone)));
  const bool resolves =
      std::all_of(reports.begin(), reports.end(), [](const Json& report) { return report.value("resolves", false); });
  if (options.json) {
    print_json({{"name", options.name},
                {"from", key.to_string()},
                {"resolves", resolves},
                {"reason", choice.reason},
                {"servers", reports}});
  } else {
    fmt::print("Asked as {}. Picked the {} below, because {}:\n", key.to_string(),
               reports.size() == 1 ? "server" : "servers", choice.reason);
    print_live_reports(Field(reports), Style(environment));
  }
  return resolves ? exit_done : exit_failed;
}

}  // namespace rollcall::commands
