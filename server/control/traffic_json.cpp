#include "server/control/traffic_json.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <nlohmann/json.hpp>

namespace rollcall::control {
namespace {

using Entry = dns::TrafficSample::Entry;
/// A group of entries that had the same probability of being sampled.
using Stratum = std::tuple<dns::TrafficSample::Result, bool, double>;

/// An entry represents at most this many queries. So a flood keeps more entries than the limit, because its details are
/// what the user wants to see.
constexpr double max_queries_per_entry = 1000;

Stratum stratum_of(const Entry& entry) {
  return {entry.result, entry.is_relayed, entry.weight};
}

}  // namespace

std::vector<Entry> thin_sample(std::vector<Entry> entries, size_t limit, Random& random) {
  std::map<Stratum, std::vector<Entry>> strata;
  std::map<std::pair<dns::TrafficSample::Result, bool>, std::pair<size_t, double>> totals;
  for (Entry& entry : entries) {
    auto& [size, queries] = totals[{entry.result, entry.is_relayed}];
    ++size;
    queries += entry.weight;
    std::vector<Entry>& members = strata[stratum_of(entry)];
    members.push_back(std::move(entry));
  }
  entries.clear();
  for (auto& [stratum, members] : strata) {
    const auto [size, queries] = totals.at({members.front().result, members.front().is_relayed});
    const size_t wanted = std::max(limit, static_cast<size_t>(queries / max_queries_per_entry));
    const size_t kept = (members.size() * std::min(wanted, size) + size - 1) / size;
    for (size_t i = 0; i < kept; ++i) {
      if (const size_t pick = i + random.below(members.size() - i); pick != i) std::swap(members[i], members[pick]);
      entries.push_back(std::move(members[i]));
      entries.back().weight *= static_cast<double>(members.size()) / static_cast<double>(kept);
    }
  }
  return entries;
}

watch::Json sample_to_json(const std::vector<Entry>& entries) {
  std::map<Stratum, watch::Json> strata;
  for (const Entry& entry : entries)
    strata[stratum_of(entry)].push_back(watch::Json::array({entry.client.to_string(), entry.name.to_text()}));
  watch::Json list = watch::Json::array();
  for (auto& [stratum, queries] : strata) {
    const auto [result, is_relayed, weight] = stratum;
    list.push_back({{"result", result_names.at(static_cast<size_t>(result))},
                    {"relayed", is_relayed},
                    {"weight", weight},
                    {"queries", std::move(queries)}});
  }
  return list;
}

}  // namespace rollcall::control
