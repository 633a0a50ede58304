#include "app/commands/compare.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "app/commands/exit_code.hpp"
#include "app/commands/explain.hpp"
#include "app/commands/terminal.hpp"
#include "app/comparison/comparer.hpp"
#include "app/comparison/logged_queries.hpp"
#include "app/diagnosis/listing.hpp"
#include "app/diagnosis/snapshot.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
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
        objects.push_back({ref, watch::object_from_json(ref.kind, *document)});
    }
    return objects;
  }
  diagnosis::Listing listing(source.access(environment));
  for (const watch::Kind kind : kinds) {
    if (!listing.list({kind}, [&](watch::Change change) { objects.push_back(std::move(change)); }))
      throw std::runtime_error(fmt::format("there is no right to list {} in all namespaces", info(kind).plural));
  }
  return objects;
}

std::set<comparison::Query> read_log(const std::string& path) {
  if (path.empty()) return {};
  auto queries = comparison::read_logged_queries(read_byte_lines(path == "-" ? "/dev/stdin" : path));
  if (queries.empty())
    throw InputError({path}, R"(there is no line with a question such as "A IN example.org. udp; is `log` on?)");
  return queries;
}

Json difference_to_json(const Difference& difference) {
  return {{"name", difference.query.name.to_text()},
          {"type", to_text(difference.query.type)},
          {"old", difference.old_answer.to_lines()},
          {"new", difference.new_answer.to_lines()},
          {"changing", difference.has_varied}};
}

void print_as_json(const Report& report) {
  Json result{{"same", report.same},
              {"rotating", report.rotating},
              {"on_purpose", Json::array()},
              {"unexplained", Json::array()}};
  for (const auto& [rule, entry] : report.on_purpose)
    result["on_purpose"].push_back(
        {{"rule", rule}, {"count", entry.count}, {"example", difference_to_json(entry.example)}});
  for (const Difference& each : report.unexplained) result["unexplained"].push_back(difference_to_json(each));
  fmt::print("{}\n", result.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_as_text(const Report& report, const Style& style) {
  const auto question = [](const Difference& of) { return of.query.name.to_text() + " " + to_text(of.query.type); };
  for (const Difference& each : report.unexplained) {
    fmt::print("{}{}\n", style.bad(question(each)),
               each.has_varied ? " (its answers kept changing, so this may be no fault)" : "");
    for (const auto& [side, answer] : {std::pair{"old", &each.old_answer}, {"new", &each.new_answer}})
      fmt::print("  {}: {}\n", side, join(answer->to_lines(), "\n       "));
  }
  fmt::print("same: {}\n", report.same);
  if (report.rotating > 0) fmt::print("outside names whose addresses seem to rotate: {}\n", report.rotating);
  for (const auto& [rule, entry] : report.on_purpose)
    fmt::print("on purpose, by rule {} of docs/records.md: {}, such as {}\n", rule, entry.count,
               question(entry.example));
  const std::string last = fmt::format("unexplained: {}", report.unexplained.size());
  fmt::print("{}\n", report.unexplained.empty() ? style.good(last) : style.bad(last));
}

}  // namespace

int compare(const CompareOptions& options, const Environment& environment) {
  const comparison::Comparer::Options asking{dns::parse_server(options.old_server, "OLD"),
                                             dns::parse_server(options.new_server, "NEW"),
                                             options.tcp ? dns::Transport::tcp : dns::Transport::udp, options.rate,
                                             [](const std::string& line) { fmt::print(stderr, "{}\n", line); }};
  if (asking.old_server == asking.new_server) throw InputError("OLD and NEW are the same server");
  const dns::Name zone = parse_zone(options.zone);
  std::set<comparison::Query> queries = read_log(options.log);
  const comparison::ClusterNames cluster(zone, read_services_and_slices(options.source, environment));
  queries.insert(cluster.queries().begin(), cluster.queries().end());

  asking.show_progress(fmt::format("asking {} questions", queries.size()));
  const Report report = comparison::Comparer(asking, cluster).compare(queries);
  if (options.json) {
    print_as_json(report);
  } else {
    print_as_text(report, Style(environment));
  }
  return report.unexplained.empty() ? exit_done : exit_failed;
}

}  // namespace rollcall::commands
