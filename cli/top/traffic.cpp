#include "cli/top/traffic.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "server/control/traffic_json.hpp"

namespace rollcall::commands {
namespace {

std::string read_asked_name(const watch::Field& field) {
  const auto name = dns::Name::parse(field.text());
  if (!name) field.fail("is not a name");
  return name->view().is_root() ? "." : name->view().to_host_text();
}

void read_stratum(const watch::Field& stratum, std::vector<Traffic::Query>& queries) {
  const auto* const result = std::ranges::find(control::result_names, stratum["result"].text());
  if (result == control::result_names.end()) stratum["result"].fail("is unknown");
  const watch::Json weight = stratum["weight"].json();
  if (!weight.is_number() || weight < 1 || weight > 1e9) stratum["weight"].fail("is not a number of queries");
  for (const watch::Field& query : stratum["queries"].items()) {
    const std::vector<watch::Field> parts = query.items();
    if (parts.size() < 2) query.fail("is not a client and a name");
    queries.push_back({parts[0].address(), read_asked_name(parts[1]),
                       static_cast<dns::TrafficSample::Result>(result - control::result_names.begin()),
                       stratum["relayed"].flag(), weight.get<double>()});
  }
}

}  // namespace

Traffic Traffic::from_json(const watch::Field& reply) {
  Traffic traffic;
  traffic.seconds = reply["seconds"].integer();
  traffic.zone = reply["zone"].text();
  for (const auto& [text, pod] : reply["pods"].members()) {
    if (const auto address = Address::parse(text)) traffic.pods[*address] = pod.text();
  }
  for (const watch::Field& stratum : reply["strata"].required().items()) read_stratum(stratum, traffic.queries);
  for (const watch::Field& pair : reply["wouldHide"].items()) {
    traffic.would_hide[{pair["from"].string(), pair["to"].string()}].add(
        {pair["lookups"].integer(), pair["secondsAgo"].integer()});
  }
  return traffic;
}

}  // namespace rollcall::commands
