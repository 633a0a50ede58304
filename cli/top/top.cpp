#include "cli/top/top.hpp"

#include <cmath>
#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/common/exit_code.hpp"
#include "cli/common/terminal.hpp"
#include "cli/fleet/survey.hpp"
#include "cli/top/fleet_traffic.hpp"
#include "cli/top/traffic_report.hpp"
#include "server/control/socket.hpp"

namespace rollcall::commands {
namespace {

std::string format_share(int64_t queries, int64_t total) {
  return fmt::format("{}%",
                     std::llround(100.0 * static_cast<double>(queries) / std::max(1.0, static_cast<double>(total))));
}

/// Formats the QUERIES and SHARE columns.
Row format_count(const watch::Field& row, int64_t total) {
  const int64_t queries = row["queries"].integer();
  const int64_t margin = row["margin"].integer();
  if (!row["margin"].present()) return {fmt::format("{}+", queries), ""};
  return {margin == 0 ? std::to_string(queries) : fmt::format("{} ±{}", queries, margin), format_share(queries, total)};
}

std::string render_top_table(const watch::Field& report, std::string_view list, const char* title, const Style& style) {
  const bool has_suffixes = list.ends_with("uffixes");
  std::vector<Row> rows;
  for (const watch::Field& item : report[list].items()) {
    const std::string client = item["pod"].string(item["address"].text());
    Row& row = rows.emplace_back(format_count(item, report["queries"].integer()));
    row.insert(row.begin(), (has_suffixes ? "*." : "") + item["name"].string(client));
    if (has_suffixes) row.push_back(std::to_string(item["namesSeen"].integer()));
    row.push_back(item["name"].present() ? client : item["address"].string());
  }
  Row heading{title, "QUERIES", "SHARE"};
  if (has_suffixes) heading.emplace_back("NAMES SEEN");
  heading.emplace_back(list == "clients" ? "ADDRESS" : "MOST FROM");
  return format_table(style, heading, rows);
}

std::string render_would_hide(const watch::Field& report, const Style& style) {
  constexpr size_t max_rows = 30;
  std::vector<Row> rows;
  const std::vector<watch::Field> pairs = report["wouldHide"].items();
  for (const watch::Field& pair : pairs) {
    if (rows.size() == max_rows) break;
    rows.push_back({pair["from"].string(), pair["to"].string(), std::to_string(pair["lookups"].integer()),
                    format_duration(1s * pair["secondsAgo"].count()) + " ago"});
  }
  if (pairs.size() > max_rows)
    rows.push_back({fmt::format("and {} more, in --json", pairs.size() - max_rows), "", "", ""});
  return format_table(style, {"WOULD HIDE FROM", "NAMES IN", "LOOKUPS SINCE START", "LAST"}, rows);
}

std::string render_top(const watch::Json& json, const Style& style) {
  const watch::Field report(json);
  const int64_t total = report["queries"].integer();
  std::string text = fmt::format("{} queries in the last {} s. From a sample, ± marks an estimate and + a minimum.\n\n",
                                 total, report["seconds"].integer());
  text += render_would_hide(report, style);
  for (const auto& [list, title] : {std::pair{"clients", "CLIENT"},
                                    {"clientNamespaces", "FROM NAMESPACE"},
                                    {"suffixes", "SUFFIX"},
                                    {"namespaces", "NAMES IN NAMESPACE"},
                                    {"names", "NAME"},
                                    {"missing", "MISSING NAME"},
                                    {"slow", "SLOW UPSTREAM NAME"},
                                    {"failingSuffixes", "FAILING UPSTREAM SUFFIX"},
                                    {"failing", "FAILING UPSTREAM NAME"},
                                    {"searched", "SEARCHED FOR"}})
    text += render_top_table(report, list, title, style);
  if (const int64_t wasted = report["wasted"].integer(); wasted > 0 && report["wastedMargin"].present()) {
    text +=
        style.warning(fmt::format("{}{} of queries look like fruitless steps down a search list.",
                                  report["wastedMargin"].integer() > 0 ? "About " : "", format_share(wasted, total))) +
        "\nEnd those names with a dot, or give their pods dnsConfig option ndots: 2.\n";
  }
  return text;
}

int top_of_fleet(const TopOptions& options, const Environment& environment) {
  fleet::Survey survey(options.fleet, environment);
  const FleetTraffic merged = gather_traffic(survey);
  watch::Json report = report_traffic(merged.traffic);
  const watch::Json absent = survey.absent_to_json();
  if (options.json) {
    report.update({{"answered", merged.servers}, {"relayed", merged.relayed}});
    report.update(absent);
    print_json(report);
  } else {
    const Style style(environment);
    fmt::print("{} of {} servers answered.\n\n{}", merged.servers, merged.servers + absent.at("unanswered").size(),
               survey.render_absent(style));
    if (merged.relayed > 0)
      fmt::print("Node caches passed {} queries on to cluster DNS servers. They are counted once, at the node.\n",
                 merged.relayed);
    if (merged.servers > 0) fmt::print("{}", render_top(report, style));
  }
  return merged.servers > 0 && absent.at("unanswered").empty() ? exit_done : exit_failed;
}

}  // namespace

int top(const TopOptions& options, const Environment& environment) {
  if (options.fleet.is_wanted) return top_of_fleet(options, environment);
  const std::string server = control::choose_server(environment, control::ServerKind::any);
  if (options.sample > 0) {
    watch::Json sample = control::ask(server, {{"do", "top"}, {"limit", options.sample}});
    sample["server"] = control::ask(server, {{"do", "status"}}).at("server");
    fmt::print("{}\n", sample.dump());
    return exit_done;
  }
  const Style style(environment);
  const bool is_live = style.is_terminal() && !options.json;
  for (;; std::this_thread::sleep_for(1s)) {
    const watch::Json sample = control::ask(server, {{"do", "top"}});
    const watch::Json report = report_traffic(Traffic::from_json(watch::Field(sample)));
    fmt::print("{}{}", is_live ? "\x1b[H\x1b[2J" : "",
               options.json ? report.dump(2) + "\n" : render_top(report, style));
    if (std::fflush(stdout) != 0) return exit_failed;
    if (!is_live) return exit_done;
  }
}

}  // namespace rollcall::commands
