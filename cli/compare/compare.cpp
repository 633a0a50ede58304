#include "cli/compare/compare.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include <nlohmann/json.hpp>

#include "base/os/files.hpp"
#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/common/listing.hpp"
#include "cli/common/terminal.hpp"
#include "cli/compare/comparer.hpp"
#include "cli/compare/corefile_names.hpp"
#include "cli/compare/logged_queries.hpp"
#include "cli/explain/explain.hpp"
#include "diagnosis/snapshot/snapshot.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::commands {
namespace {

using comparison::Difference;
using comparison::Report;
using watch::Json;

std::vector<watch::Change> read_services_and_slices(const cluster::SourceSettings& source,
                                                    const Environment& environment) {
  constexpr std::array kinds{watch::Kind::service, watch::Kind::endpoint_slice};
  std::vector<watch::Change> objects;
  if (!source.manifests.empty()) {
    for (const auto& [ref, document] : diagnosis::Snapshot::by_simulating(source.manifests, "default").objects) {
      if (std::ranges::count(kinds, ref.kind) > 0)
        objects.push_back({ref, watch::object_from_json(ref.kind, document)});
    }
    return objects;
  }
  diagnosis::Listing listing(source.access(environment));
  for (const watch::Kind kind : kinds) {
    if (!listing.list({kind}, [&](watch::Change change) { objects.push_back(std::move(change)); }))
      throw std::runtime_error(fmt::format("no permission to list {} in all namespaces", info(kind).plural));
  }
  return objects;
}

/// A container's user may not be allowed to open /dev/stdin, so this reads the descriptor that is already open.
std::string read_standard_input() {
  std::string text;
  std::array<char, 4096> chunk{};
  while (const size_t size = std::fread(chunk.data(), 1, chunk.size(), stdin)) {
    text.append(chunk.data(), size);
    if (text.size() > corefile::max_corefile_size) throw InputError("--corefile: standard input is too large");
  }
  if (trim(text).empty()) throw InputError("--corefile: standard input is empty; does kubectl exec have -i?");
  return text;
}

corefile::Corefile read_given_corefile(const CompareOptions& options, const Environment& environment) {
  const std::string& path = options.corefile;
  if (path.empty()) return {};
  if (path != "-") {
    if (FileVersion::of(path) == FileVersion()) {
      throw InputError({path},
                       "no such file. Under kubectl exec, the path is inside the pod; to send a file of yours, use "
                       "`kubectl exec -i` and `--corefile -`");
    }
    return corefile::read_corefile(path, environment);
  }
  if (options.log == "-" || std::ranges::count(options.source.manifests, "-") > 0)
    throw InputError("only one of --corefile, --log and --manifests can read standard input");
  return corefile::parse_corefile(read_standard_input(), "<stdin>", environment);
}

void add_imports(comparison::CorefileNames& names, const cluster::SourceSettings& source,
                 const Environment& environment) {
  if (!source.manifests.empty())
    throw InputError("the Corefile has a multicluster zone, whose names need an API server and not --manifests");
  const auto add = [&](const watch::Change& change) { names.add_import(change.ref.key); };
  if (!diagnosis::Listing(source.access(environment))
           .list({.kind = watch::Kind::service_import, .unstructured = true}, add))
    throw std::runtime_error("no permission to list serviceimports in all namespaces");
}

comparison::CorefileNames read_corefile_names(const CompareOptions& options, const Environment& environment) {
  comparison::CorefileNames names(read_given_corefile(options, environment));
  for (const std::string& warning : names.warnings()) fmt::print(stderr, "warning: {}\n", printable(warning));
  if (names.has_multicluster_zones()) add_imports(names, options.source, environment);
  return names;
}

Json difference_to_json(const Difference& difference) {
  return {{"name", difference.query.name.to_text()},
          {"type", to_text(difference.query.type)},
          {"old", difference.old_answer.to_lines()},
          {"new", difference.new_answer.to_lines()},
          {"changing", difference.has_varied}};
}

bool is_clean(const Report& report) {
  return report.unexplained.count == 0 && report.inconclusive.count == 0;
}

/// Returns whether the comparison proves anything. Two servers also agree when neither of them knows the cluster.
bool check_coverage(const Report& report, const comparison::ClusterNames& cluster, bool has_other_questions) {
  if (cluster.services().empty()) {
    if (!has_other_questions)
      fmt::print(stderr, "rollcall: there are no Services to ask for, so this proves nothing\n");
    return has_other_questions;
  }
  if (report.known_services.empty()) {
    fmt::print(
        stderr,
        "rollcall: neither server knows any of the Services, such as {}, so this proves nothing. Are the objects "
        "those of their cluster, in the right namespace, and is --zone right?\n",
        cluster.services().begin()->view().to_host_text());
    return false;
  }
  const auto is_missing = [&](const dns::Name& name) {
    return cluster.has_addresses(name) && !report.known_services.contains(name);
  };
  if (const auto first = std::ranges::find_if(cluster.services(), is_missing); first != cluster.services().end()) {
    fmt::print(stderr, "warning: neither server knows {} of the {} Services, such as {}\n",
               std::ranges::count_if(cluster.services(), is_missing), cluster.services().size(),
               first->view().to_host_text());
  }
  return true;
}

void print_as_json(const Report& report) {
  Json result{{"same", report.same},
              {"rotating", report.rotating.count},
              {"rotating_names", Json::array()},
              {"on_purpose", Json::array()},
              {"known_services", report.known_services.size()}};
  for (const Difference& each : report.rotating.kept) result["rotating_names"].push_back(each.query.name.to_text());
  for (const auto& [rule, entry] : report.on_purpose)
    result["on_purpose"].push_back(
        {{"rule", rule}, {"count", entry.count}, {"example", difference_to_json(entry.example)}});
  for (const auto& [key, findings] :
       {std::pair{"inconclusive", &report.inconclusive}, {"unexplained", &report.unexplained}}) {
    result[fmt::format("{}_count", key)] = findings->count;
    Json& list = result[key] = Json::array();
    for (const Difference& each : findings->kept) list.push_back(difference_to_json(each));
  }
  print_json(result);
}

std::string question_of(const Difference& difference) {
  return difference.query.name.to_text() + " " + to_text(difference.query.type);
}

void print_differences(const comparison::Findings& findings, std::string_view remark, const Style& style) {
  for (const Difference& each : findings.kept) {
    fmt::print("{}{}{}\n", style.bad(question_of(each)), remark,
               each.has_varied ? " (its answers kept changing, so this may be no fault)" : "");
    for (const auto& [side, answer] : {std::pair{"old", &each.old_answer}, {"new", &each.new_answer}})
      fmt::print("  {}: {}\n", side, join(answer->to_lines(), "\n       "));
  }
  if (findings.count > findings.kept.size())
    fmt::print("and {} more{}\n", findings.count - findings.kept.size(), remark);
}

void print_as_text(const Report& report, const Style& style) {
  print_differences(report.inconclusive, " (inconclusive)", style);
  print_differences(report.unexplained, "", style);
  fmt::print("same: {}\n", report.same);
  if (report.rotating.count > 0)
    fmt::print("outside names whose addresses seem to rotate: {}, such as {}\n", report.rotating.count,
               question_of(report.rotating.kept.front()));
  for (const auto& [rule, entry] : report.on_purpose)
    fmt::print("on purpose, by rule {} of docs/records.md: {}, such as {}\n", rule, entry.count,
               question_of(entry.example));
  if (report.inconclusive.count > 0)
    fmt::print("{}\n", style.bad(fmt::format("inconclusive: {}", report.inconclusive.count)));
  const std::string last = fmt::format("unexplained: {}", report.unexplained.count);
  fmt::print("{}\n", report.unexplained.count == 0 ? style.good(last) : style.bad(last));
}

}  // namespace

int compare(const CompareOptions& options, const Environment& environment) {
  const comparison::Comparer::Options asking{dns::parse_server(options.old_server, "OLD"),
                                             dns::parse_server(options.new_server, "NEW"),
                                             options.tcp ? dns::Transport::tcp : dns::Transport::udp, options.rate,
                                             [](const std::string& line) { fmt::print(stderr, "{}\n", line); }};
  if (asking.old_server == asking.new_server) throw InputError("OLD and NEW are the same server");
  const dns::Name zone = parse_zone(options.zone);
  const comparison::CorefileNames configured = read_corefile_names(options, environment);
  std::optional<comparison::LoggedQueries> log;
  std::optional<comparison::Query> logged;
  if (!options.log.empty()) {
    logged = log.emplace(options.log).next();
    if (!logged)
      throw InputError({options.log},
                       R"(there is no line with a question such as "A IN example.org. udp"; is `log` on?)");
  }
  const comparison::ClusterNames cluster(zone, read_services_and_slices(options.source, environment));

  asking.show_progress(fmt::format("asking {} questions about the cluster{}{}", cluster.query_count(),
                                   options.corefile.empty() ? "" : ", then the Corefile's",
                                   log ? ", then the log's" : ""));
  comparison::Comparer comparer(asking, cluster);
  cluster.for_each_query([&](const comparison::Query& query) { comparer.add(query); });
  configured.for_each_query(cluster,
                            [&](const comparison::Query& query) { comparer.add(query, /*is_configured=*/true); });
  for (; log && logged; logged = log->next()) comparer.add(*logged);
  const Report report = comparer.finish();
  if (options.json) {
    print_as_json(report);
  } else {
    print_as_text(report, Style(environment));
  }
  static_cast<void>(std::fflush(stdout));  // So that the verdict comes last in a shared log.
  const bool shows_anything = check_coverage(report, cluster, log || !options.corefile.empty());
  return shows_anything && is_clean(report) ? exit_done : exit_failed;
}

}  // namespace rollcall::commands
