#include "cli/status/oddities.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include <fmt/format.h>

#include "base/text.hpp"

namespace rollcall::fleet {
namespace {

void check_watches(const watch::Field& server, std::vector<Oddity>& oddities) {
  std::vector<std::string> broken;
  int64_t age = 0;
  for (const watch::Field& each : server["watches"].items()) {
    if (each["state"].text() == "live") continue;
    broken.push_back(fmt::format("{} {}", each["kind"].text(), each["state"].text()));
    age = std::max(age, each["ageSeconds"].integer());
  }
  if (!broken.empty()) oddities.push_back({Oddity::Kind::stale, fmt::format("{}, for {} s", join(broken, ", "), age)});
}

/// Returns the subscriptions' states as one string.
std::string check_subscriptions(const watch::Field& server, std::vector<Oddity>& oddities) {
  std::vector<std::string> states;
  for (const watch::Field& each : server["subscriptions"].items()) {
    const std::string& state = states.emplace_back(each["state"].text());
    // Upstream's node-local-dns DaemonSet has no shared secret, so `anonymous` counts as healthy.
    if (state == "subscribed" || state == "anonymous") continue;
    const bool lacks_current_data = state == "unreachable" || state == "stale" || state == "unsynced";
    oddities.push_back({lacks_current_data ? Oddity::Kind::stale : Oddity::Kind::unsubscribed,
                        fmt::format("{} ({})", state, each["address"].text())});
  }
  if (states.empty()) oddities.push_back({Oddity::Kind::unsubscribed, "no forward subscribes"});
  return join(states, ", ");
}

/// Counts votes for values, each with a time or version to break ties.
class Ballot {
 public:
  void add(const std::string& value, const std::string& newness) {
    auto& [votes, newest] = candidates_[value];
    ++votes;
    if (natural_less(newest, newness)) newest = newness;
  }
  const std::string& winner() const {
    return std::ranges::max_element(candidates_,
                                    [](const auto& a, const auto& b) {
                                      return a.second.first != b.second.first
                                                 ? a.second.first < b.second.first
                                                 : natural_less(a.second.second, b.second.second);
                                    })
        ->first;
  }

 private:
  std::map<std::string, std::pair<size_t, std::string>> candidates_;
};

/// A node cache cannot tell `partial` from `on`, so they rank alike. Their digests of the rules differ.
int strictness_of(const InstanceStatus& status) {
  if (status.isolation == "on" || status.isolation == "partial") return 2;
  return status.isolation == "observing" ? 1 : 0;
}

/// The strictest server sets the standard even if no pod asks it, since the usual mistake is to turn isolation on in a
/// workload that pods do not use. But a laxer server does no harm unless pods ask it.
void compare_isolation(std::vector<InstanceStatus>& statuses) {
  const InstanceStatus& strictest = *std::ranges::max_element(statuses, {}, [](const InstanceStatus& status) {
    return std::pair(strictness_of(status), status.role != "node");
  });
  Ballot rules;
  for (const InstanceStatus& status : statuses) {
    if (status.takes_pod_queries && !status.isolation_rules.empty()) rules.add(status.isolation_rules, status.loaded);
  }
  for (InstanceStatus& status : statuses) {
    if (status.isolation.empty() || (!status.takes_pod_queries && status.role != "node")) continue;
    if (strictness_of(status) < strictness_of(strictest)) {
      status.oddities.push_back(
          {Oddity::Kind::isolation_differs, fmt::format("it is {} {}, but {} in {}", status.isolation,
                                                        status.role == "node" ? "in its upstream" : "here",
                                                        strictest.isolation, strictest.instance->workload)});
    } else if (!status.isolation_rules.empty() && status.isolation_rules != rules.winner()) {
      status.oddities.push_back(
          {Oddity::Kind::isolation_differs, "its options for isolation differ from the other servers'"});
    }
  }
}

void check_isolation_and_traffic(const watch::Field& server, InstanceStatus& status) {
  const watch::Field isolation = server["isolation"];
  status.isolation = isolation["state"].text();
  status.isolation_rules = isolation["rules"].text();
  status.has_isolate_option = isolation["configured"].flag();
  if (isolation["ended"].present()) {
    status.oddities.push_back({Oddity::Kind::isolation_ended,
                               fmt::format("the reload at {} dropped isolate; restore it, or write `isolate off`",
                                           isolation["ended"].text())});
  }
  const watch::Field queries = server["podQueries"];
  status.takes_pod_queries |= queries["recent"].flag();
  if (status.role == "node" && !queries["recent"].flag(true)) status.quiet_for = 1s * queries["quietSeconds"].count();

  std::vector<std::string> leftovers;
  for (const watch::Field& address : server["leftoverRules"].items()) leftovers.push_back(address.string());
  if (!leftovers.empty()) {
    status.oddities.push_back({Oddity::Kind::leftover_rules,
                               "delete node-local-dns's NOTRACK rules in iptables for " + join(leftovers, " and ")});
  }
}

}  // namespace

std::string format_secrets(const watch::Field& server) {
  std::vector<std::string> texts;
  for (const watch::Field& secret : server["secrets"].items()) {
    const std::string fingerprint = secret["fingerprint"].string();
    texts.push_back(secret["retiring"].flag() ? "(" + fingerprint + ")" : fingerprint);
  }
  return texts.empty() ? "none" : join(texts, ",");
}

std::string_view Oddity::name() const {
  constexpr std::array names{"isolation-ended",    "other-isolation", "stale",         "not-ready",     "unsubscribed",
                             "bypassed",           "leftover-rules",  "reload-failed", "upstream-down", "other-version",
                             "other-configuration"};
  return names.at(static_cast<size_t>(kind));
}

InstanceStatus::InstanceStatus(const Instance& of, const watch::Field& server)
    : instance(&of),
      role(server["role"].text()),
      version(server["version"].required().text()),
      configuration(server["configuration"].text()),
      loaded(server["started"].text()) {
  check_watches(server, oddities);
  if (!server["ready"].flag()) oddities.push_back({Oddity::Kind::not_ready, "it is starting, syncing or stopping"});
  if (role == "node") summary = check_subscriptions(server, oddities);
  const int64_t nodes = int64_t{server["subscribers"]["keyed"].count()} + server["subscribers"]["anonymous"].count();
  if (role != "node") summary = nodes > 0 ? fmt::format("ready, {} subscribed", nodes) : "ready";
  secrets = server["secrets"].present() ? format_secrets(server) : "-";
  takes_pod_queries = nodes > 0;
  check_isolation_and_traffic(server, *this);

  const watch::Field reload = server["lastReload"];
  if (const auto lines = split(reload["error"].text(), "\n"); !lines.empty()) {
    oddities.push_back({Oddity::Kind::reload_failed, std::string(lines.front())});
  } else {
    loaded = reload["time"].string(loaded);
  }
  for (const watch::Field& error : server["fileErrors"].items())
    oddities.push_back({Oddity::Kind::reload_failed, error.string()});
  std::vector<std::string> down;
  for (const watch::Field& upstream : server["upstreams"].items()) {
    const std::string address = upstream["address"].string();
    if (upstream["state"].text() == "down" && std::ranges::count(down, address) == 0) down.push_back(address);
  }
  if (!down.empty()) oddities.push_back({Oddity::Kind::upstream_down, join(down, ", ")});
}

void compare_statuses(std::vector<InstanceStatus>& statuses) {
  if (statuses.empty()) return;
  compare_isolation(statuses);
  Ballot versions;
  std::map<std::string, Ballot> configurations;
  for (const InstanceStatus& status : statuses) {
    versions.add(status.version, status.version);
    configurations[status.instance->workload].add(status.configuration, status.loaded);
  }
  for (InstanceStatus& status : statuses) {
    if (status.version != versions.winner())
      status.oddities.push_back({Oddity::Kind::version, "the usual one is " + versions.winner()});
    const std::string& usual = configurations.at(status.instance->workload).winner();
    if (status.configuration != usual)
      status.oddities.push_back({Oddity::Kind::configuration, "its workload's usual one is " + usual});
    std::ranges::stable_sort(status.oddities, {}, &Oddity::kind);
  }
  std::ranges::sort(statuses, {}, [](const InstanceStatus& status) {
    return std::tuple(status.oddities.empty(), status.oddities.empty() ? Oddity::Kind() : status.oddities[0].kind,
                      status.role, status.instance->pod);
  });
}

}  // namespace rollcall::fleet
