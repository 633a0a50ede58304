#include "server/node/takeover.hpp"

#include <algorithm>
#include <system_error>

#include "base/net/sockets.hpp"

namespace rollcall::node {
namespace {

/// With these two, the address is back with kube-proxy well within 10 s of a plain server's death.
constexpr Duration plain_probe_interval = 2s;
constexpr Duration plain_server_timeout = 5s;
constexpr Duration service_probe_interval = 500ms;
/// This spans many probes, since only some of the Service's pods may answer.
constexpr Duration service_timeout = 10s;

bool is_local(const Address& address) {
  return !try_binding({address});
}

AddressTakeover::Means means_of(const Flags& flags) {
  using enum AddressTakeover::Means;
  if (flags.given.sets_up_rules) return rules;
  return flags.given.sets_up_interface || std::ranges::any_of(flags.addresses, is_local) ? none : readiness;
}

}  // namespace

AddressTakeover::AddressTakeover(const Flags& flags, Log log)
    : flags_(flags), means_(means_of(flags)), log_(std::move(log)) {}

void AddressTakeover::update(const dns::SubscriptionSet& subscriptions, bool has_rules, Instant now) {
  Upstream worst = Upstream::usable;
  SocketAddress worst_server;
  for (const auto& [route, subscription] : subscriptions.in_use()) {
    const Upstream upstream = assess(*subscription, route.servers.front(), now);
    if (upstream > worst) std::tie(worst, worst_server) = std::pair(upstream, route.servers.front());
  }
  if (worst == Upstream::undecided) return;
  if (worst == Upstream::usable) {
    has_had_upstream_ = true;
    service_probes_.clear();
    return decide(true, worst);
  }
  if (worst == Upstream::hides_names) return decide(false, worst);
  const bool can_probe = has_rules || means_ == Means::readiness;
  // A replica that has not synced replies too, so in that case a mere reply from the Service proves nothing.
  decide(has_had_upstream_ && !(can_probe && service_answers(worst_server, worst == Upstream::unsynced, now)), worst);
}

AddressTakeover::Upstream AddressTakeover::assess(const dns::Subscription& subscription, const SocketAddress& server,
                                                  Instant now) {
  using State = dns::Subscription::State;
  const State state = subscription.state();
  if (state == State::plain && has_had_upstream_ && means_ != Means::none) {
    auto plain = plain_servers_.find(server);
    if (plain == plain_servers_.end())
      plain = plain_servers_.emplace(server, PlainServer{{server, server, false, plain_probe_interval}, now}).first;
    auto& [probe, since] = plain->second;
    probe.poll(now);
    return std::max(since, probe.last_reply()) > now - plain_server_timeout ? Upstream::usable : Upstream::unreachable;
  }
  plain_servers_.erase(server);
  if (state == State::connecting) return Upstream::undecided;
  if (state == State::unreachable || subscription.is_stranded()) return Upstream::unreachable;
  if (state == State::unsynced) return Upstream::unsynced;
  return subscription.hides_own_names() ? Upstream::hides_names : Upstream::usable;
}

/// Nothing says which of our addresses is a Service's, so all are tried. The rules drop a probe of any other.
bool AddressTakeover::service_answers(const SocketAddress& upstream, bool needs_record, Instant now) {
  if (service_probes_.empty()) {
    for (const Address& address : flags_.addresses) {
      if (address.is_v4() == upstream.address.is_v4())
        service_probes_.emplace_back(SocketAddress{address, flags_.dns_port}, upstream, means_ == Means::rules,
                                     service_probe_interval);
    }
  }
  bool answers = false;
  for (DnsProbe& probe : service_probes_) {
    probe.poll(now);
    answers |= (needs_record ? probe.last_record() : probe.last_reply()) > now - service_timeout;
  }
  return answers;
}

void AddressTakeover::decide(bool should_hold, Upstream upstream) {
  const bool has_changed = std::exchange(should_hold_, should_hold) != should_hold;
  if (means_ == Means::none) return;
  const bool has_rules = means_ == Means::rules;
  if (should_hold) {
    decisions_.clear();
    if (has_changed)
      log_.info("{}", has_rules ? "taking any Service address among -localip from kube-proxy"
                                : "ready for redirected queries");
    return;
  }
  const char* const cause = upstream == Upstream::unsynced ? "has not synced"
                            : upstream == Upstream::hides_names
                                ? "would hide pods' own names from this node cache"
                                : "does not answer. If the DNS pods are running, check that its selector matches them";
  const char* const action = !has_rules          ? "not ready for redirected queries"
                             : has_had_upstream_ ? "leaving any Service address among -localip to kube-proxy"
                                                 : "not yet taking a Service address among -localip";
  const std::string decision =
      fmt::format("{}, because the Service {} {}", action, flags_.given.upstream_service, cause);
  if (decisions_.is_new(decision)) log_.warning("{}", decision);
}

}  // namespace rollcall::node
