#include "cli/status/status.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/common/terminal.hpp"
#include "cli/status/fleet_status.hpp"
#include "cli/status/oddities.hpp"
#include "server/control/socket.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::commands {
namespace {

using watch::Field;
using watch::Json;

constexpr Duration refresh_interval = 100ms;

std::string number(const Field& field) {
  return std::to_string(field.count());
}

Row describe_workload(const Field& object) {
  const Field status = object["status"];
  return {number(object["spec"]["replicas"]), number(status["replicas"]), number(status["readyReplicas"])};
}

Row describe_updating_workload(const Field& object) {
  Row row = describe_workload(object);
  row.push_back(number(object["status"]["updatedReplicas"]));
  return row;
}

Row describe_pod(const Field& object) {
  const watch::Pod pod = watch::pod_from_json(object);
  const char* state = pod.deletion            ? "Terminating"
                      : pod.ready             ? "Ready"
                      : pod.addresses.empty() ? "Pending"
                                              : "NotReady";
  const auto revision =
      pod.labels.find("controller-revision-hash").value_or(pod.labels.find("pod-template-hash").value_or(""));
  return {state, pod.addresses.empty() ? "" : pod.addresses[0].to_string(), std::string(revision)};
}

Row describe_revision(const Field& object) {
  return {number(object["revision"])};
}

Row describe_claim(const Field& object) {
  const watch::Meta meta = watch::meta_from_json(object);
  return {meta.owners.empty() ? "none (retained)" : meta.owners[0].kind + " " + meta.owners[0].name};
}

std::string sorted_table(const Style& style, const Row& heading, std::vector<Row> rows) {
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return natural_less(a[0], b[0]); });
  return format_table(style, heading, rows);
}

std::string render_embedded(const Field& state, const Style& style) {
  const std::vector<Field> objects = state["objects"].items();
  const auto table = [&](std::string_view kind, const Row& heading, Row (*describe)(const Field&)) {
    std::vector<Row> rows;
    for (const Field& object : objects) {
      if (object["kind"].text() != kind) continue;
      Row& row = rows.emplace_back(describe(object));
      row.insert(row.begin(), watch::key_from_json(object).to_string());
    }
    return sorted_table(style, heading, std::move(rows));
  };
  std::string text =
      table("StatefulSet", {"STATEFULSET", "DESIRED", "CURRENT", "READY", "UPDATED"}, describe_updating_workload);
  text += table("Deployment", {"DEPLOYMENT", "DESIRED", "CURRENT", "READY", "UPDATED"}, describe_updating_workload);
  text += table("ReplicaSet", {"REPLICASET", "DESIRED", "CURRENT", "READY"}, describe_workload);
  text += table("Pod", {"POD", "STATE", "ADDRESS", "REVISION"}, describe_pod);
  text += table("ControllerRevision", {"REVISION", "NUMBER"}, describe_revision);
  text += table("PersistentVolumeClaim", {"CLAIM", "OWNER"}, describe_claim);

  std::vector<Row> names;
  for (const auto& [name, answers] : state["names"].members())
    names.push_back({name, join(answers.json().get<Row>(), " ")});
  text += sorted_table(style, {"NAME", "ANSWER"}, std::move(names));

  std::vector<Row> warnings;
  for (const Field& event : state["events"].items()) {
    if (event["type"].text() == "Warning")
      warnings.push_back({event["lastTimestamp"].string(), event["message"].string()});
  }
  return text + format_table(style, {"WHEN", "WARNING"}, warnings) + "Pods are simulated: no containers run.\n";
}

/// Each of `columns` is a heading, and the name of the field to show under it.
std::string table_of(const Field& list, const std::vector<std::pair<const char*, const char*>>& columns,
                     const Style& style) {
  Row heading;
  for (const auto& [title, field] : columns) heading.emplace_back(title);
  std::vector<Row> rows;
  for (const Field& item : list.items()) {
    Row& row = rows.emplace_back();
    for (const auto& [title, field] : columns)
      row.push_back(item[field].is_text() ? item[field].string() : item[field].json().dump());
  }
  return format_table(style, heading, rows);
}

std::string render_subscribers(const Field& counts, const Style& style) {
  const Row row{number(counts["keyed"]), number(counts["anonymous"]), number(counts["refused"]),
                number(counts["invalidations"])};
  if (std::ranges::count(row, "0") == std::ssize(row)) return "";
  return format_table(style, {"SUBSCRIBERS WITH KEY", "WITHOUT", "REFUSED", "INVALIDATIONS"}, {row});
}

std::string render_isolation(const Field& server) {
  const Field isolation = server["isolation"];
  std::string text;
  if (isolation.present()) {
    text = "Isolation: " + isolation["state"].string();
    if (isolation["label"].present()) text += ", by the label " + isolation["label"].string();
    if (isolation["ended"].present()) text += ", since a reload at " + isolation["ended"].string();
    text += server["role"].text() == "node" ? ", in the cluster DNS server\n" : "\n";
  }
  if (!server["secrets"].items().empty()) text += "Shared secrets: " + fleet::format_secrets(server) + "\n";
  for (const Field& address : server["leftoverRules"].items())
    text += "iptables has a leftover NOTRACK rule for " + address.string() + "\n";
  return text;
}

std::string render_server(const Field& server, const Style& style) {
  const Field reload = server["lastReload"];
  const std::string outcome =
      reload["error"].text().empty() ? "succeeded" : "failed: " + printable(reload["error"].text());
  std::string file_errors;
  for (const Field& error : server["fileErrors"].items())
    file_errors += style.bad("Still using an old file") + ": " + printable(error.text()) + "\n";
  return fmt::format("Rollcall {}, started {}, {}\nLast reload: {}\n{}{}\n", server["version"].text(),
                     server["started"].text(), server["ready"].flag() ? style.good("ready") : style.bad("not ready"),
                     reload.present() ? reload["time"].string() + ", " + outcome : "none", file_errors,
                     render_isolation(server)) +
         table_of(server["watches"],
                  {{"WATCH", "kind"},
                   {"STATE", "state"},
                   {"AGE (s)", "ageSeconds"},
                   {"SOURCE", "source"},
                   {"NAMESPACE", "namespace"}},
                  style) +
         table_of(server["upstreams"],
                  {{"UPSTREAM", "address"},
                   {"STATE", "state"},
                   {"FOR", "zone"},
                   {"REPLIES", "replies"},
                   {"TIMEOUTS", "timeouts"},
                   {"MEAN (us)", "meanMicroseconds"}},
                  style) +
         table_of(server["subscriptions"],
                  {{"SUBSCRIPTION", "address"}, {"STATE", "state"}, {"INVALIDATIONS", "invalidations"}}, style) +
         render_subscribers(server["subscribers"], style) +
         table_of(server["caches"],
                  {{"CACHE", "zones"}, {"ENTRIES", "entries"}, {"HITS", "hits"}, {"MISSES", "misses"}}, style) +
         table_of(server["controllers"], {{"CONTROLLER", "name"}, {"STATE", "state"}}, style);
}

std::string render_status(const Field& state, const Style& style) {
  return render_server(state["server"], style) + (state["objects"].present() ? render_embedded(state, style) : "");
}

}  // namespace

int status(const StatusOptions& options, const Environment& environment) {
  if (options.fleet.is_wanted) return fleet::show_status(options, environment);
  const std::string server = control::choose_server(environment, control::ServerKind::any);
  if (!options.check.empty()) {
    const Json state = control::ask(server, {{"do", "status"}, {"serverOnly", true}});
    const bool passes = state.at("server").at(options.check == "live" ? "healthy" : "ready");
    fmt::print("{}{}\n", passes ? "" : "not ", options.check);
    return passes ? exit_done : exit_failed;
  }
  const Style style(environment);
  for (std::string shown;; std::this_thread::sleep_for(refresh_interval)) {
    const Json state = control::ask(server, {{"do", "status"}});
    const std::string text = options.json ? state.dump() + "\n" : render_status(Field(state), style);
    if (!options.watch) {
      fmt::print("{}", text);
      return exit_done;
    }
    if (text == shown) continue;
    const char* const separator = options.json ? "" : style.is_terminal() ? "\x1b[H\x1b[2J" : shown.empty() ? "" : "\n";
    fmt::print("{}{}", separator, text);
    if (std::fflush(stdout) != 0) return exit_failed;
    shown = text;
  }
}

}  // namespace rollcall::commands
