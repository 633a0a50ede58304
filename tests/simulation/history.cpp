#include "simulation/history.hpp"

#include <deque>

#include "simulation/fleet.hpp"

namespace rollcall::simulation {
namespace {

/// Limits are shrunk so that a short history reaches them.
Fleet::Shape random_shape(World& world) {
  Fleet::Shape shape{.replicas = world.one_of<size_t>({1, 2, 2, 3}),
                     .nodes = world.one_of<size_t>({1, 2, 3}),
                     .latency = world.one_of<Duration>({100us, 2ms, 20ms}),
                     .bytes_per_second = world.one_of<size_t>({200'000, 100'000'000})};
  shape.replica.isolates = !world.one_in(3);
  if (world.one_in(4)) shape.replica.limits.tags = world.one_of<size_t>({8, 32});
  if (world.one_in(3)) shape.replica.limits.prompt_messages = 1;
  if (world.one_in(6)) shape.node.secret.clear();
  if (world.one_in(4)) shape.node.cache_capacity = world.one_of<size_t>({16, 64});
  if (world.one_in(3)) shape.node.max_concurrent = 256;
  if (world.one_in(2)) shape.node.limits.message_ids = world.one_of<size_t>({16, 512, 512});
  if (world.one_in(2)) shape.node.limits.rebalance_interval = 20s, shape.node.limits.rebalance_margin = 0;
  world.note("TTL {} s, latency {}, {} bytes a second, {} message IDs, max_concurrent {}, capacity {}, {} tags",
             world.ttl, format_duration(shape.latency), shape.bytes_per_second, shape.node.limits.message_ids,
             shape.node.max_concurrent, shape.node.cache_capacity, shape.replica.limits.tags);
  return shape;
}

class RandomHistory {
 public:
  explicit RandomHistory(uint64_t seed) : world_(seed), fleet_(shape_with_ttl(), world_) {
    // A history with few kinds of fault goes deeper into each, so every history leaves some out.
    for (const Action fault :
         {&RandomHistory::restart_replica, &RandomHistory::stop_replica, &RandomHistory::lose_all_replicas,
          &RandomHistory::pause_replica, &RandomHistory::reload_replica, &RandomHistory::cut_replica_from_api,
          &RandomHistory::stop_api_server, &RandomHistory::partition, &RandomHistory::reset_connections,
          &RandomHistory::pause_node, &RandomHistory::restart_node, &RandomHistory::flood}) {
      if (world_.one_in(2)) faults_.push_back(fault);
    }
  }

  HistoryResult run() {
    const Instant faults_end = world_.clock.now() + world_.one_of<Duration>({2min, 5min, 12min});
    const Instant end = faults_end + longest_fault + 100s;
    if (!faults_.empty()) repeat(world_.one_of<Duration>({8s, 30s, 90s}), faults_end, &RandomHistory::inject_fault);
    repeat(world_.one_of<Duration>({2s, 20s}), end, &RandomHistory::change_something);
    // With few queries, entries stay in the cache long after they were invalidated.
    repeat(world_.one_of<Duration>({150ms, 600ms, 3s}), end, &RandomHistory::ask_something);

    world_.clock.advance(end + 10s - world_.clock.now());
    for (size_t index = 0; index < fleet_.shape().nodes; ++index) fleet_.oracle().check_idle(fleet_.node(index));
    return {fleet_.oracle().violations(), world_.timeline, fleet_.query_count(), fleet_.digest()};
  }

 private:
  using Action = void (RandomHistory::*)();
  static constexpr Duration longest_fault = 150s;

  Fleet::Shape shape_with_ttl() {
    world_.ttl = world_.one_of<uint32_t>({5, 30});
    return random_shape(world_);
  }

  void repeat(Duration mean_interval, Instant until, Action action) {
    world_.later(world_.random.between(0s, 2 * mean_interval), [=, this] {
      if (world_.clock.now() >= until) return;
      (this->*action)();
      repeat(mean_interval, until, action);
    });
  }

  size_t any_slot() { return world_.random.below(fleet_.shape().replicas); }
  size_t any_node() { return world_.random.below(fleet_.shape().nodes); }
  size_t any_pod() { return world_.random.below(Fleet::pods_on_each_node); }
  const Lookup& any_lookup() { return fleet_.lookups()[world_.random.below(fleet_.lookups().size())]; }
  Duration any_length() { return world_.random.between(300ms, world_.one_of<Duration>({3s, 20s, longest_fault})); }

  void ask_something() {
    const size_t node = any_node();
    const size_t pod = any_pod();
    fleet_.ask(node, pod, any_lookup());
  }

  void change_something() {
    if (world_.one_in(4)) return reuse_address();
    fleet_.change_objects([this](ClusterState& state) {
      const Lookup& lookup = any_lookup();
      if (lookup.kind != Lookup::Kind::service) {
        world_.note("namespace staging joins tenant {}", state.tenants["staging"] = world_.one_of({"shop", "bank"}));
        return;
      }
      const bool existed = state.services.contains(lookup.service);
      ClusterState::Service& service = state.services[lookup.service];
      if (existed && world_.one_in(6)) {
        state.services.erase(lookup.service);
        world_.note("{} is deleted", lookup.name);
      } else if (existed && world_.one_in(3)) {
        service.is_shared = !service.is_shared;
        world_.note("{} is {}", lookup.name, service.is_shared ? "shared" : "no longer shared");
      } else {
        service.is_headless = lookup.service.name == "db";
        service.addresses = fleet_.new_addresses(service.is_headless ? world_.one_of<size_t>({2, 60}) : 1);
        world_.note("{} moves to {}", lookup.name, service.addresses.front().to_string());
      }
    });
  }

  /// The new pod asks from the address before the API server knows that it has it.
  void reuse_address() {
    const size_t node = any_node();
    const Address address = Fleet::pod_address(node, any_pod());
    fleet_.change_objects([&](ClusterState& state) { state.pods.erase(address); });
    world_.later(world_.random.between(0s, 2s), [this, address] {
      fleet_.change_objects([&](ClusterState& state) {
        world_.note("{} passes to a pod in {}", address.to_string(), (state.pods[address] = fleet_.new_pod()).key.ns);
      });
    });
  }

  void inject_fault() {
    (this->*faults_[world_.random.below(faults_.size())])();
    if (world_.one_in(3)) world_.later(world_.random.between(0s, 3s), [this] { inject_fault(); });
  }

  void disrupt_all_nodes() {
    for (size_t node = 0; node < fleet_.shape().nodes; ++node) fleet_.oracle().note_disruption(node);
  }

  /// A restart may bring another configuration, as in the middle of a rollout.
  Replica::Settings next_settings() {
    Replica::Settings settings = fleet_.shape().replica;
    if (is_reconfigured_ && world_.one_in(3)) settings.isolates = !settings.isolates;
    if (is_reconfigured_ && world_.one_in(5)) settings.secret = "some-other-secret";
    if (swaps_image_ && world_.one_in(2)) settings.is_plain = true, settings.isolates = false;
    return settings;
  }

  void kill_for(size_t slot, Duration downtime) {
    if (fleet_.replica(slot).process().is_dead()) return;
    const bool vanishes = world_.one_in(4);
    world_.note("{} {}", fleet_.replica(slot).settings().name, vanishes ? "vanishes with its machine" : "is killed");
    fleet_.network().slots()[slot].has_vanished = vanishes;
    fleet_.kill_replica(slot);
    disrupt_all_nodes();
    world_.later(downtime, [this, slot] { fleet_.start_replica(slot, next_settings()); });
  }

  void restart_replica() {
    const size_t slot = any_slot();
    kill_for(slot, any_length());
  }

  void lose_all_replicas() {
    for (size_t slot = 0; slot < fleet_.shape().replicas; ++slot) kill_for(slot, any_length());
  }

  void stop_replica() {
    const size_t slot = any_slot();
    Replica& replica = fleet_.replica(slot);
    if (!replica.process().is_running()) return;
    world_.note("{} begins its lameduck period", replica.settings().name);
    replica.hub().is_stopping = true;
    world_.later(world_.random.between(0s, 2s), [this, slot, &replica] {
      if (&fleet_.replica(slot) == &replica) fleet_.network().slots()[slot].is_in_service = false;
    });
    world_.later(5s, [this, slot, &replica] {
      if (&fleet_.replica(slot) == &replica) kill_for(slot, world_.random.between(300ms, 20s));
    });
  }

  /// Returns for how long, or 0 if the process was not running.
  Duration pause(Process& process, const std::string& name) {
    if (!process.is_running()) return 0s;
    const Duration length = any_length();
    world_.note("{} is paused for {:.1f} s", name, to_seconds(length));
    process.pause();
    world_.later(length, [&process] { process.resume(); });
    return length;
  }

  void pause_replica() {
    Replica& replica = fleet_.replica(any_slot());
    const Duration length = pause(replica.process(), replica.settings().name);
    if (length == 0s) return;
    disrupt_all_nodes();
    // Applications that get no answer often retry in a tight loop.
    if (length < 20s && world_.one_in(2)) flood_for(length + 1s);
  }

  void pause_node() {
    Host& host = fleet_.node(any_node()).host();
    pause(host.process, host.name);
  }

  void reload_replica() {
    Replica& replica = fleet_.replica(any_slot());
    world_.note("{} reloads", replica.settings().name);
    replica.process().post([&replica] { replica.reload(); });
  }

  void cut_from_api(size_t slot, Duration length) {
    world_.note("replica-{} loses the API server for {:.1f} s", slot, to_seconds(length));
    fleet_.set_api_reachable(slot, false);
    world_.later(length, [this, slot] { fleet_.set_api_reachable(slot, true); });
  }

  void cut_replica_from_api() {
    const size_t slot = any_slot();
    cut_from_api(slot, any_length());
  }

  void stop_api_server() {
    const Duration length = any_length();
    for (size_t slot = 0; slot < fleet_.shape().replicas; ++slot) cut_from_api(slot, length);
  }

  void partition() {
    const size_t node = any_node();
    const size_t only = any_slot();
    const bool is_total = world_.one_in(3);
    const Duration length = any_length();
    world_.note("node-{} cannot reach {} for {:.1f} s", node,
                is_total ? "any replica" : fmt::format("replica-{}", only), to_seconds(length));
    fleet_.oracle().note_disruption(node);
    for (size_t slot = 0; slot < fleet_.shape().replicas; ++slot) {
      if (!is_total && slot != only) continue;
      fleet_.network().set_partitioned(node, slot, true);
      world_.later(length, [this, node, slot] { fleet_.network().set_partitioned(node, slot, false); });
    }
  }

  void reset_connections() {
    const size_t node = any_node();
    world_.note("node-{}'s connections are reset", node);
    fleet_.oracle().note_disruption(node);
    fleet_.network().reset_connections(fleet_.node(node).host().process);
  }

  void restart_node() {
    const size_t node = any_node();
    world_.note("node-{} restarts", node);
    fleet_.restart_node(node);
  }

  void flood() { flood_for(world_.random.between(1s, 12s)); }

  void flood_for(Duration length) {
    const size_t node = any_node();
    Lookup& lookup = flooded_lookups_.emplace_back(any_lookup());
    lookup.has_option = world_.one_in(2);
    world_.note("{} floods {} for {:.1f} s", Fleet::pod_address(node, 0).to_string(), lookup.name, to_seconds(length));
    keep_flooding(node, lookup, world_.clock.now() + length);
  }

  /// The pod's neighbours ask for the same name too, but never so often that they have many queries open themselves.
  void keep_flooding(size_t node, const Lookup& lookup, Instant until) {
    if (world_.clock.now() >= until) return;
    fleet_.ask(node, world_.one_in(lookup.kind == Lookup::Kind::external ? 200 : 8) ? any_pod() : 0, lookup);
    world_.later(4ms, [this, node, &lookup, until] { keep_flooding(node, lookup, until); });
  }

  std::deque<Lookup> flooded_lookups_;
  World world_;
  Fleet fleet_;
  const bool is_reconfigured_ = world_.one_in(3);
  const bool swaps_image_ = world_.one_in(6);
  std::vector<Action> faults_;
};

}  // namespace

HistoryResult run_history(uint64_t seed) {
  return RandomHistory(seed).run();
}

}  // namespace rollcall::simulation
