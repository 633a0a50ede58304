#include "plugins/forward/forward_subscription.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "plugins/forward/shared.hpp"

namespace rollcall::plugins::forward_plugin {
namespace {

using dns::Subscription;
using monitoring::Labels;

/// All of a node's queries share the connection. On a path that silently drops large packets, one full segment would
/// block them all. A segment of this size fits in IPv6's minimum MTU.
constexpr int segment_size = 1200;

std::shared_ptr<Subscription> subscribe(const dns::SubscriptionSet::Route& route, config::Process& process) {
  std::vector<std::string> names;
  for (const SocketAddress& server : route.servers) names.push_back(server.to_string());
  const auto connect = [&loop = process.upstream_loop, route,
                        turn = unpredictable_number()](dns::UpstreamConnection::Callbacks callbacks) mutable {
    const dns::LinkOptions options{.server = route.servers[turn++ % route.servers.size()],
                                   .source = route.source,
                                   .max_segment_size = segment_size};
    return dns::UpstreamConnection::open(loop, options, std::nullopt, std::move(callbacks));
  };
  return Subscription::start(join(names, ","), connect, process.subscribers.secrets, process.upstream_loop,
                             Random::seeded_by_system(), process.log, {});
}

struct SubscriptionMetrics {
  explicit SubscriptionMetrics(std::shared_ptr<Subscription> of) : subscription(std::move(of)) {}

  std::shared_ptr<Subscription> subscription;
};

void expose_subscription(monitoring::Exposition& out, const Labels& labels, const SubscriptionMetrics& shown) {
  const auto current = static_cast<size_t>(shown.subscription->state());
  for (size_t state = 0; state < Subscription::state_names.size(); ++state) {
    out.gauge({"rollcall_subscription_state", "1 for the state that a node's subscription is in."},
              labels + Labels{{"state", Subscription::state_names.at(state)}}, state == current ? 1 : 0);
  }
  out.counter({"rollcall_invalidations_received_total", "Tags that a node was told to expire."}, labels,
              static_cast<double>(shown.subscription->invalidation_count()));
}

}  // namespace

void add_subscription(const std::vector<SocketAddress>& servers, const std::optional<Address>& source,
                      config::ChainBuilder& builder) {
  config::Process& process = builder.process();
  const dns::SubscriptionSet::Route route{servers, source};
  const auto subscription = process.subscriptions.find_or_start(route, [&] { return subscribe(route, process); });
  const auto shown =
      process.metrics.transient_counters(expose_subscription, {{"to", subscription->name()}}, subscription);
  builder.report_in_status([shown](nlohmann::json& status) {
    const Subscription& each = *shown->subscription;
    nlohmann::json& listed = status["subscriptions"];
    if (std::any_of(listed.begin(), listed.end(), [&](const auto& other) { return other["address"] == each.name(); }))
      return;
    listed.push_back({{"address", each.name()},
                      {"state", Subscription::state_names.at(static_cast<size_t>(each.state()))},
                      {"invalidations", each.invalidation_count()}});
  });
  for (config::Chain& chain : builder.chains()) {
    auto& forwards = chain.shared.get<ForwardHandlers>();
    auto handler = std::make_unique<dns::SubscribedForward>(forwards.plain, subscription, chain.address.address);
    forwards.subscribed.push_back(handler.get());
    chain.insert_before(*forwards.plain.front(), std::move(handler));
  }
}

}  // namespace rollcall::plugins::forward_plugin
