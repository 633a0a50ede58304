#include "cli/status/fleet_status.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "cli/common/exit_code.hpp"
#include "cli/fleet/survey.hpp"
#include "cli/status/cluster_evidence.hpp"
#include "cli/status/oddities.hpp"

namespace rollcall::fleet {
namespace {

std::string render_statuses(const std::vector<InstanceStatus>& statuses, const Survey& survey,
                            const commands::Style& style) {
  std::map<std::string, std::vector<Row>> odd;
  std::map<std::string, std::vector<Row>> well;
  for (const InstanceStatus& status : statuses) {
    std::string kinds;
    std::vector<std::string> texts;
    for (const Oddity& oddity : status.oddities) {
      kinds += static_cast<char>('a' + static_cast<int>(oddity.kind));
      texts.push_back(fmt::format("{}: {}", oddity.name(), oddity.detail));
    }
    (kinds.empty() ? well : odd)[kinds + "/" + status.role + status.instance->workload].push_back(
        {status.instance->pod.to_string(), status.instance->node, status.role, status.version, status.configuration,
         status.isolation.empty() ? "-" : status.isolation, status.secrets,
         kinds.empty() ? status.summary : join(texts, "; ")});
  }
  return format_groups(style, {"ODD", "NODE", "ROLE", "VERSION", "CONFIGURATION", "ISOLATION", "SECRETS", "WHY"}, odd) +
         survey.render_absent(style) +
         format_groups(style, {"WELL", "NODE", "ROLE", "VERSION", "CONFIGURATION", "ISOLATION", "SECRETS", "STATE"},
                       well);
}

watch::Json describe_status(const InstanceStatus& status, watch::Json server) {
  watch::Json item = status.instance->to_json();
  item["server"] = std::move(server);
  item["odd"] = watch::Json::array();
  for (const Oddity& oddity : status.oddities)
    item["odd"].push_back({{"kind", oddity.name()}, {"detail", oddity.detail}});
  return item;
}

}  // namespace

int show_status(const commands::StatusOptions& options, const Environment& environment) {
  Survey survey(options.fleet, environment);
  std::vector<InstanceStatus> statuses;
  std::map<const Instance*, watch::Json> replies;
  survey.ask(
      [](const Instance&) {
        return Row{"status", "--json"};
      },
      [&](const Instance& instance, const watch::Field& reply) {
        statuses.emplace_back(instance, reply["server"].required());
        if (options.json) replies[&instance] = reply["server"].json();
      });
  find_ended_isolation(statuses, survey);
  find_servers_that_cannot_isolate(statuses, survey);
  find_bypassed_caches(statuses, survey);
  std::erase_if(statuses,
                [](const InstanceStatus& status) { return status.instance->outcome != Instance::Outcome::answered; });
  compare_statuses(statuses);

  watch::Json report = survey.absent_to_json();
  const size_t unanswered = report.at("unanswered").size();
  const auto odd = static_cast<size_t>(
      std::ranges::count_if(statuses, [](const InstanceStatus& status) { return !status.oddities.empty(); }));
  const bool is_well = !statuses.empty() && odd == 0 && unanswered == 0;
  if (options.json) {
    report["servers"] = watch::Json::array();
    for (const InstanceStatus& status : statuses)
      report["servers"].push_back(describe_status(status, std::move(replies.at(status.instance))));
    commands::print_json(report);
  } else {
    const commands::Style style(environment);
    const std::string headline =
        fmt::format("{} well, {} odd, {} did not answer.", statuses.size() - odd, odd, unanswered);
    fmt::print("{}\n\n{}", is_well ? style.good(headline) : style.bad(headline),
               render_statuses(statuses, survey, style));
  }
  return is_well ? commands::exit_done : commands::exit_failed;
}

}  // namespace rollcall::fleet
