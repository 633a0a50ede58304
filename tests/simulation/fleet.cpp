#include "simulation/fleet.hpp"

namespace rollcall::simulation {
namespace {

/// How long a stub resolver waits.
constexpr Duration patience = 5s;

}  // namespace

Fleet::Fleet(const Shape& shape, World& world)
    : shape_(shape),
      world_(world),
      network_(std::make_unique<Network>(world, shape.replicas, shape.latency, shape.bytes_per_second)),
      nodes_(shape.nodes),
      api_outages_(shape.replicas),
      oracle_(world, *network_) {
  create_objects();
  for (size_t slot = 0; slot < shape.replicas; ++slot) start_replica(slot, shape.replica);
  for (size_t index = 0; index < shape.nodes; ++index) restart_node(index);
  observer_ = world.clock.every(250ms, [this] {
    for (const Node* node : nodes_) oracle_.observe(*node);
  });
}

Fleet::~Fleet() {
  for (const auto& replica : all_replicas_) replica->process().kill();
  for (const auto& node : all_nodes_) node->host().process.kill();
  network_.reset();
  world_.clock.clear();
}

void Fleet::create_objects() {
  ClusterState& state = world_.states.emplace_back();
  state.tenants = {{std::string(shared_namespace), "none"}, {"shop", "shop"}, {"staging", "shop"}, {"bank", "bank"}};
  for (const auto& [ns, tenant] : state.tenants) {
    for (const bool is_headless : {false, true}) {
      const watch::Key key{ns, is_headless ? "db" : "web"};
      state.services[key] = {new_addresses(is_headless ? 60 : 1), is_headless};
      lookups_.push_back({Lookup::Kind::service, fmt::format("{}.{}.svc.cluster.local.", key.name, ns), key});
    }
  }
  state.services[{std::string(shared_namespace), "api"}] = {{api_address()}};
  lookups_.push_back({Lookup::Kind::reverse, "1.0.96.10.in-addr.arpa."});
  lookups_.push_back({Lookup::Kind::external, "www.example."});

  for (size_t node = 0; node < shape_.nodes; ++node) {
    state.pods[Node::address_of(node)] = {{std::string(shared_namespace), fmt::format("cache-{}", node)}, true};
    for (size_t pod = 0; pod < pods_on_each_node; ++pod) state.pods[pod_address(node, pod)] = new_pod();
  }
}

Address Fleet::pod_address(size_t node, size_t pod) {
  return Address::parse(fmt::format("10.{}.{}.{}", 200 + node / 250, node % 250, pod + 1)).value();
}

std::vector<Address> Fleet::new_addresses(size_t count) {
  std::vector<Address> addresses;
  while (addresses.size() < count) {
    ++serial_;
    const std::array<char, 4> bytes{10, static_cast<char>(serial_ >> 16), static_cast<char>(serial_ >> 8),
                                    static_cast<char>(serial_)};
    addresses.push_back(Address::from_bytes({bytes.data(), bytes.size()}));
  }
  return addresses;
}

ClusterState::Pod Fleet::new_pod() {
  return {{world_.one_of({"shop", "staging", "bank"}), fmt::format("pod-{}", ++serial_)}};
}

void Fleet::change_objects(const std::function<void(ClusterState&)>& edit) {
  edit(world_.states.emplace_back(world_.states.back()));
  for (const Network::Slot& slot : network_->slots()) slot.replica->on_new_state();
}

void Fleet::set_api_reachable(size_t slot, bool is_reachable) {
  api_outages_[slot] += is_reachable ? -1 : 1;
  replica(slot).set_api_reachable(api_outages_[slot] == 0);
}

void Fleet::kill_replica(size_t slot) {
  replica(slot).process().kill();
  network_->reset_connections(replica(slot).process());
}

void Fleet::start_replica(size_t slot, Replica::Settings settings) {
  settings.name = fmt::format("replica-{}{}", slot, static_cast<char>('a' + all_replicas_.size() % 26));
  world_.note("{} starts{}{}{}", settings.name, settings.is_plain ? " as CoreDNS" : "",
              settings.isolates ? " with isolate" : "", settings.secret != secret ? " with another secret" : "");
  Replica& started = *all_replicas_.emplace_back(std::make_unique<Replica>(std::move(settings), world_));
  network_->slots()[slot] = {&started};
  started.set_api_reachable(api_outages_[slot] == 0);
}

void Fleet::restart_node(size_t index) {
  if (Node* old = nodes_[index]) {
    old->host().process.kill();
    network_->reset_connections(old->host().process);
  }
  nodes_[index] = all_nodes_.emplace_back(std::make_unique<Node>(index, shape_.node, *network_, world_)).get();
  oracle_.observe(*nodes_[index]);
}

void Fleet::ask(size_t node, size_t pod, const Lookup& lookup) {
  Node& cache = *nodes_[node];
  if (!cache.host().process.is_running()) return;
  ++query_count_;
  const WireLog& wire = cache.host().wire;
  const Address client = pod_address(node, pod);
  const PodQuery query{
      &cache, &lookup, client, world_.clock.now(), open_queries_[client]++, wire.last_subscribed, wire.last_isolated};
  const auto is_over = std::make_shared<bool>(false);
  const auto finish = [this, query, is_over](std::string_view reply) {
    if (std::exchange(*is_over, true)) return;
    PodQuery ended = query;
    ended.open_queries = std::max(query.open_queries, --open_queries_[query.client]);
    const auto time = static_cast<uint64_t>(world_.clock.now().time_since_epoch().count());
    digest_ = Random(digest_ ^ time ^ std::hash<std::string_view>()(reply)).next();
    oracle_.judge(ended, reply);
  };
  cache.ask(lookup, query.client, finish);
  if (!*is_over) world_.later(patience, [finish] { finish(""); });
}

}  // namespace rollcall::simulation
