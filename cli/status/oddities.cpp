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

}  // namespace

std::string_view Oddity::name() const {
  constexpr std::array names{"stale",         "not-ready",     "unsubscribed",       "reload-failed",
                             "upstream-down", "other-version", "other-configuration"};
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

  const watch::Field reload = server["lastReload"];
  if (const auto lines = split(reload["error"].text(), "\n"); !lines.empty()) {
    oddities.push_back({Oddity::Kind::reload_failed, std::string(lines.front())});
  } else {
    loaded = reload["time"].string(loaded);
  }
  std::vector<std::string> down;
  for (const watch::Field& upstream : server["upstreams"].items()) {
    const std::string address = upstream["address"].string();
    if (upstream["state"].text() == "down" && std::ranges::count(down, address) == 0) down.push_back(address);
  }
  if (!down.empty()) oddities.push_back({Oddity::Kind::upstream_down, join(down, ", ")});
}

void compare_statuses(std::vector<InstanceStatus>& statuses) {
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
