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

std::shared_ptr<Subscription> find_or_subscribe(const std::vector<SocketAddress>& servers,
                                                const std::optional<Address>& source, config::Process& process) {
  std::erase_if(process.subscriptions, [](const auto& entry) { return entry.second.expired(); });
  if (auto known = process.subscriptions[{servers, source}].lock()) return known;

  std::vector<std::string> names;
  for (const SocketAddress& server : servers) names.push_back(server.to_string());
  const auto connect = [&loop = process.upstream_loop, servers, source,
                        turn = unpredictable_number()](dns::UpstreamConnection::Callbacks listener) mutable {
    return dns::UpstreamConnection::open(
        loop, {.server = servers[turn++ % servers.size()], .source = source, .max_segment_size = segment_size},
        std::nullopt, std::move(listener));
  };
  auto subscription = Subscription::start(join(names, ","), connect, process.subscribers.keys, process.upstream_loop,
                                          Random::seeded_by_system(), process.log, {});
  process.subscriptions[{servers, source}] = subscription;
  return subscription;
}

struct Shown {
  explicit Shown(std::shared_ptr<Subscription> of) : subscription(std::move(of)) {}

  std::shared_ptr<Subscription> subscription;
};

void expose_subscription(monitoring::Exposition& out, const Labels& labels, const Shown& shown) {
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
  const auto subscription = find_or_subscribe(servers, source, builder.process());
  const auto shown =
      builder.process().metrics.transient_counters(expose_subscription, {{"to", subscription->name()}}, subscription);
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
