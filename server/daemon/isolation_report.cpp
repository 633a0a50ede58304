#include "server/daemon/isolation_report.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include <nlohmann/json.hpp>

#include "server/control/configuration_digest.hpp"

namespace rollcall::daemon {
namespace {

constexpr std::array isolation_state_names{"off", "observing", "partial", "on"};
/// This bounds the series of each server. `rollcall top` shows more pairs.
constexpr size_t max_observed_series = 500;

}  // namespace

void IsolationReport::note_activation(const config::Generation& current, WallTime now) {
  const bool was_hiding = rules_.hides_names();
  std::vector<watch::Isolation> all;
  for (const cluster::Request& request : current.config().cluster_requests) all.push_back(request.records.isolation);
  own_state_.reset();
  rules_ = {};
  if (!all.empty() && current.config().role == config::Role::central) {
    rules_ = std::ranges::max(all, {}, [](const watch::Isolation& rules) {
      return std::tuple(rules.hides_names(), rules.is_on(), rules.is_configured);
    });
    own_state_ = rules_.is_on() ? State::observing : State::off;
    if (rules_.hides_names())
      own_state_ = std::ranges::all_of(all, &watch::Isolation::hides_names) ? State::on : State::partial;
  }
  if (rules_.is_configured) {
    ended_.reset();
  } else if (was_hiding) {
    ended_ = now;
    log_.warning("isolation has ended, and every pod sees every name; if you meant that, write `isolate off`");
  }
}

std::optional<IsolationReport::State> IsolationReport::state() const {
  using Upstream = dns::Subscription::Isolation;
  std::optional<State> weakest = own_state_;
  for (const auto& [route, subscription] : subscriptions_.in_use()) {
    const Upstream upstream = subscription->isolation();
    if (upstream == Upstream::unknown) continue;
    const State unless_on = upstream == Upstream::observing ? State::observing : State::off;
    weakest = std::min(weakest.value_or(State::on), upstream == Upstream::on ? State::on : unless_on);
  }
  return weakest;
}

std::string IsolationReport::rules_digest() const {
  watch::Isolation rules = rules_;
  rules.only_observes = false;
  const std::string coverage = own_state_ == State::partial ? "partial" : "";
  return control::configuration_digest(nlohmann::json(rules.options()).dump() + coverage, Environment());
}

nlohmann::json IsolationReport::describe() const {
  const std::optional<State> current = state();
  if (!current) return nullptr;
  nlohmann::json report{{"state", isolation_state_names.at(static_cast<size_t>(*current))},
                        {"configured", rules_.is_configured}};
  if (rules_.is_on())
    report.update({{"label", rules_.label}, {"options", rules_.options()}, {"rules", rules_digest()}});
  if (ended_) report["ended"] = format_timestamp(*ended_);
  return report;
}

void IsolationReport::expose(monitoring::Exposition& out, const cluster::ClusterSet& clusters) const {
  const std::optional<State> current = state();
  if (!current) return;
  for (size_t i = 0; i < isolation_state_names.size(); ++i) {
    out.gauge({"rollcall_isolation_state", "1 for what this server, or a node cache's upstream, does about tenants."},
              {{"state", isolation_state_names.at(i)}}, i == static_cast<size_t>(*current) ? 1 : 0);
  }
  if (rules_.is_configured) {
    out.gauge({"rollcall_isolation_info", "1 if isolate is set, even to off. `rules` is a digest of its options."},
              {{"rules", rules_.is_on() ? rules_digest() : "off"}}, 1);
  }
  for (const zones::ObservedLookups::Pair& pair : clusters.observed_lookups(max_observed_series)) {
    out.counter({"rollcall_isolation_would_hide_total", "Lookups that isolate would hide, if it were not observing."},
                {{"from_namespace", pair.from}, {"to_namespace", pair.to}}, static_cast<double>(pair.lookups));
  }
}

}  // namespace rollcall::daemon
