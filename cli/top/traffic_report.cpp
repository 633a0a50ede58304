#include "cli/top/traffic_report.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <set>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "cli/top/search_steps.hpp"

namespace rollcall::commands {
namespace {

using SampledResult = dns::TrafficSample::Result;

constexpr size_t top_rows = 8;
/// A suffix is left out if this share of its queries lie under a longer one.
constexpr double dominant_share = 0.9;

/// The Horvitz-Thompson estimate of a number of queries, from those of them that are in the sample.
struct QueryCount {
  void add(double weight) {
    ++seen;
    estimate += weight;
    variance += weight * (weight - 1);
  }
  /// The margin of error is two standard errors, which gives about 95% confidence.
  double margin() const { return 2 * std::sqrt(variance); }
  /// An estimate takes 16 sampled queries of similar weight. With fewer, luck would decide which rows come first.
  bool is_estimable() const { return variance > 0 && 2 * margin() <= estimate; }
  double reported_count() const { return is_estimable() ? estimate : static_cast<double>(seen); }
  /// Ranks by the estimate's lower bound, so that a few samples from a flood outrank many from a quiet server.
  double rank_score() const { return std::max(reported_count(), estimate - margin()); }
  /// A row that was sampled only once says nothing about how common it is.
  bool is_single_sample() const { return seen == 1 && estimate > 1; }
  /// `is_complete` says that the sample has every query that could have counted here.
  watch::Json to_json(bool is_complete) const {
    return {{"queries", std::llround(reported_count())},
            {"margin", is_complete || is_estimable() ? watch::Json(std::llround(std::ceil(margin()))) : watch::Json()}};
  }

  size_t seen = 0;
  double estimate = 0;
  double variance = 0;
};

/// Removes the first label, so that `a.b.c` becomes `b.c`. Returns "" for a single label.
std::string_view parent_domain(std::string_view name) {
  for (size_t i = 0; i < name.size(); i += name[i] == '\\' ? 2U : 1U) {
    if (name[i] == '.') return name.substr(i + 1);
  }
  return {};
}

/// The client that asked most, unless its lead could be chance.
std::optional<Address> busiest_client(const std::map<Address, QueryCount>& clients) {
  const auto first = std::ranges::max_element(clients, {}, [](const auto& client) { return client.second.estimate; });
  QueryCount second;
  for (const auto& [address, count] : clients) {
    if (address != first->first && count.estimate > second.estimate) second = count;
  }
  if (first->second.estimate - second.estimate <= 2 * std::sqrt(first->second.variance + second.variance))
    return std::nullopt;
  return first->first;
}

class TrafficTables {
 public:
  struct Item {
    const Traffic::Query& query;
    std::string client;
    /// The name that the application asked for, if this query is that name with a search domain appended. Otherwise it
    /// is empty.
    std::string stem;
  };
  /// Gives the row in which a query counts, or "".
  using RowOf = std::function<std::string_view(const Item&)>;
  enum class Rows { plain, suffixes };

  TrafficTables(const Traffic& traffic, const std::string& zone) : traffic_(traffic) {
    const SearchSteps steps(traffic.queries, zone);
    for (const Traffic::Query& query : traffic.queries) {
      items_.push_back(
          {query, query.client.to_string(), query.result == SampledResult::missing ? steps.stem_of(query.name) : ""});
    }
  }

  /// Makes a table of all queries, or of those with one result. With Rows::suffixes, a query counts in each suffix of
  /// its row.
  watch::Json table(std::optional<SampledResult> result, const RowOf& row_of, Rows kind = Rows::plain) const {
    const auto for_each_row = [&](const auto& visit) {
      for (const Item& item : items_) {
        if (result && item.query.result != *result) continue;
        const std::string_view row = row_of(item);
        if (kind == Rows::plain && !row.empty()) visit(row, item.query);
        if (kind == Rows::plain) continue;
        for (auto suffix = parent_domain(row); !suffix.empty(); suffix = parent_domain(suffix))
          visit(suffix, item.query);
      }
    };
    Counts counts;
    for_each_row([&](std::string_view row, const Traffic::Query& query) { counts[row].add(query.weight); });
    const bool is_complete = is_fully_sampled(result);
    const std::vector<std::string_view> ranking = rank(counts, kind);

    std::unordered_map<std::string_view, Detail> details;
    for (const std::string_view row : ranking) details[row];
    for_each_row([&](std::string_view row, const Traffic::Query& query) {
      const auto detail = details.find(row);
      if (detail == details.end()) return;
      detail->second.clients[query.client].add(query.weight);
      detail->second.names.insert(query.name);
    });

    watch::Json rows = watch::Json::array();
    for (const std::string_view row : ranking) {
      // The suffix of a single name says no more than that name's own row.
      if (rows.size() == top_rows || (kind == Rows::suffixes && details[row].names.size() == 1)) continue;
      rows.push_back(describe(row, details[row]));
      rows.back().update(counts[row].to_json(is_complete));
    }
    return rows;
  }

  /// Counts the queries that found nothing because they were steps through a search list.
  watch::Json wasted() const {
    QueryCount count;
    for (const Item& item : items_) {
      if (!item.stem.empty()) count.add(item.query.weight);
    }
    return count.to_json(is_fully_sampled(SampledResult::missing));
  }

  /// Gives "" for a client that is no known pod.
  std::string_view pod_at(const Address& client) const {
    const auto pod = traffic_.pods.find(client);
    return pod == traffic_.pods.end() ? std::string_view() : pod->second;
  }

 private:
  using Counts = std::unordered_map<std::string_view, QueryCount>;
  struct Detail {
    std::map<Address, QueryCount> clients;
    std::set<std::string_view> names;
  };

  bool is_fully_sampled(std::optional<SampledResult> result) const {
    return std::ranges::none_of(traffic_.queries, [&](const Traffic::Query& query) {
      return query.result == result.value_or(query.result) && query.weight > 1;
    });
  }

  /// Returns the top rows in order, with extras because the caller drops some.
  static std::vector<std::string_view> rank(const Counts& counts, Rows kind) {
    std::set<std::string_view> dominated;
    for (const auto& [row, count] : counts) {
      const auto parent = kind == Rows::suffixes ? counts.find(parent_domain(row)) : counts.end();
      if (parent != counts.end() && !count.is_single_sample() &&
          count.estimate >= dominant_share * parent->second.estimate)
        dominated.insert(parent->first);
    }
    std::vector<std::pair<double, std::string_view>> rows;
    for (const auto& [row, count] : counts) {
      if (!count.is_single_sample() && !dominated.contains(row)) rows.emplace_back(-count.rank_score(), row);
    }
    std::ranges::sort(rows);
    rows.resize(std::min(rows.size(), 16 * top_rows));
    std::vector<std::string_view> ranking;
    for (const auto& [score, row] : rows) ranking.push_back(row);
    return ranking;
  }

  watch::Json describe(std::string_view row, const Detail& detail) const {
    const std::optional<Address> client = busiest_client(detail.clients);
    const std::string_view pod = client ? pod_at(*client) : "";
    return {{"name", row},
            {"namesSeen", detail.names.size()},
            {"address", client ? watch::Json(client->to_string()) : watch::Json()},
            {"pod", pod.empty() ? watch::Json() : watch::Json(pod)}};
  }

  const Traffic& traffic_;
  std::vector<Item> items_;
};

/// Returns the namespace in a name such as `api.shop.svc.ZONE` or `10-0-0-1.shop.pod.ZONE`, or "" if there is none.
std::string_view namespace_in(std::string_view name, const std::string& zone) {
  for (; !name.empty(); name = parent_domain(name)) {
    const std::string_view rest = parent_domain(name);
    if ((rest.starts_with("svc.") || rest.starts_with("pod.")) && rest.substr(4) == zone)
      return name.substr(0, name.size() - rest.size() - 1);
  }
  return {};
}

/// The pairs that are still asking come first, since those are what the operator has yet to deal with.
watch::Json list_would_hide(const Traffic& traffic) {
  std::vector<std::pair<std::pair<std::string, std::string>, Traffic::WouldHide>> pairs(traffic.would_hide.begin(),
                                                                                        traffic.would_hide.end());
  std::ranges::stable_sort(
      pairs, {}, [](const auto& pair) { return std::pair(pair.second.seconds_ago / 60, -pair.second.lookups); });
  watch::Json rows = watch::Json::array();
  for (const auto& [pair, count] : pairs)
    rows.push_back(
        {{"from", pair.first}, {"to", pair.second}, {"lookups", count.lookups}, {"secondsAgo", count.seconds_ago}});
  return rows;
}

}  // namespace

watch::Json report_traffic(const Traffic& traffic) {
  using Item = TrafficTables::Item;
  using enum TrafficTables::Rows;
  // A node cache does not know the cluster's domain.
  const std::string zone = traffic.zone.empty() ? "cluster.local" : traffic.zone;
  const TrafficTables tables(traffic, zone);
  const auto asked = [](const Item& item) -> std::string_view { return item.query.name; };
  const auto unless_search_step = [](const Item& item) {
    return item.stem.empty() ? item.query.name : std::string_view();
  };
  const auto searched = [](const Item& item) -> std::string_view { return item.stem; };
  const auto client = [](const Item& item) -> std::string_view { return item.client; };
  const auto asked_namespace = [&](const Item& item) { return namespace_in(unless_search_step(item), zone); };
  const auto client_namespace = [&](const Item& item) {
    const std::string_view pod = tables.pod_at(item.query.client);
    return pod.substr(0, pod.find('/'));
  };

  double total = 0;
  for (const Traffic::Query& query : traffic.queries) total += query.weight;
  const watch::Json wasted = tables.wasted();
  watch::Json report{{"seconds", traffic.seconds},
                     {"queries", std::llround(total)},
                     {"wasted", wasted.at("queries")},
                     {"wastedMargin", wasted.at("margin")},
                     {"clients", tables.table({}, client)},
                     {"clientNamespaces", tables.table({}, client_namespace)},
                     {"suffixes", tables.table({}, asked, suffixes)},
                     {"namespaces", tables.table({}, asked_namespace)},
                     {"names", tables.table({}, unless_search_step)},
                     {"missing", tables.table(SampledResult::missing, unless_search_step)},
                     {"slow", tables.table(SampledResult::slow_upstream, asked)},
                     {"failing", tables.table(SampledResult::failed_upstream, asked)},
                     {"failingSuffixes", tables.table(SampledResult::failed_upstream, asked, suffixes)},
                     {"searched", tables.table(SampledResult::missing, searched)},
                     {"wouldHide", list_would_hide(traffic)}};
  for (watch::Json& row : report["clients"]) {
    row["address"] = row["name"];
    const std::string_view pod = tables.pod_at(watch::Field(row)["address"].address());
    row["pod"] = pod.empty() ? watch::Json() : watch::Json(pod);
    row.erase("name");
  }
  return report;
}

}  // namespace rollcall::commands
