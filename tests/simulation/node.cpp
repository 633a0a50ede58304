#include "simulation/node.hpp"

#include "plugins/cache/caching.hpp"
#include "plugins/forward/subscribed_forward.hpp"
#include "simulation/router.hpp"

namespace rollcall::simulation {

Node::Node(size_t index, Settings settings, Network& network, World& world)
    : settings_(std::move(settings)),
      host_{fmt::format("node-{}", index), index, address_of(index), Process(world.clock)},
      responder_({0, host_.process, Random(world.random.next())}, world.log_of(host_.name)) {
  Process& process = host_.process;
  if (!settings_.secret.empty()) secrets_.update(settings_.secret, "secret", process.now());
  subscription_ = dns::Subscription::start(
      "the Service", [this, &network](auto listener) { return network.connect(host_, std::move(listener)); }, secrets_,
      process, Random(world.random.next()), world.log_of(host_.name), settings_.limits);

  const dns::CacheOptions::Limits limits{settings_.cache_capacity, 86400, 0};
  const dns::CacheOptions options{.success = limits, .denial = limits, .stale_for = 24h, .verify_stale = true};
  const auto counters = std::make_shared<std::vector<dns::CacheCounters>>(1);
  cache_ = std::make_shared<dns::SubscribedCache>(options, counters);

  const auto make_upstream = [this, &network](const SocketAddress& /*address*/) {
    return std::make_unique<dns::Upstream>("the Service", dns::Upstream::Links{nullptr, network.make_link(host_)},
                                           dns::HealthCheck{.max_fails = 0}, std::make_shared<dns::UpstreamCounters>(),
                                           host_.process);
  };
  auto forward = std::make_unique<dns::Forward>(
      dns::Forward::Options{dns::ZoneList::everything()},
      dns::Forwarder::make({{{}, make_upstream}}, {.max_concurrent = settings_.max_concurrent},
                           std::make_shared<dns::ForwarderCounters>(), process));
  auto subscribed = std::make_unique<dns::SubscribedForward>(std::vector<const dns::Forward*>{forward.get()},
                                                             subscription_, host_.address);
  subscribed->set_cache(cache_);

  std::vector<std::unique_ptr<dns::Handler>> handlers;
  handlers.push_back(std::move(subscribed));
  handlers.push_back(std::make_unique<dns::CacheLookup>(std::make_shared<dns::Cache>(options, counters)));
  handlers.push_back(std::move(forward));
  router_ = router_of(std::move(handlers));
}

Address Node::address_of(size_t index) {
  return Address::parse(fmt::format("192.168.{}.{}", index / 250, index % 250 + 1)).value();
}

void Node::ask(const Lookup& lookup, const Address& client, const dns::Responder::Deliver& deliver) {
  const dns::Name name = dns::Name::parse(lookup.name).value();
  const dns::Type type = lookup.kind == Lookup::Kind::reverse ? dns::Type::ptr : dns::Type::a;
  constexpr std::string_view local_option("\xfd\xe9\0\0", 4);
  const dns::Edns edns{.options = lookup.has_option ? local_option : ""};
  const std::string query = dns::make_query(1, dns::flag::recursion_desired, {name, type}, edns);
  std::array<char, dns::safe_udp_size> reply;
  const dns::Arrival arrival{SocketAddress{client, 50000}, dns::Transport::udp, host_.process.now()};
  const size_t size = responder_.respond(router_, query, arrival, reply, [&] { return deliver; });
  if (size > 0) deliver({reply.data(), size});
}

size_t Node::cache_entries() const {
  const auto size = cache_->size();
  return size.successes + size.denials;
}

}  // namespace rollcall::simulation
