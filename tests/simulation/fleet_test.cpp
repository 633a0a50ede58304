#include "simulation/fleet.hpp"

#include <algorithm>

#include "support/catch.hpp"

using namespace rollcall;
using namespace rollcall::simulation;
using NodeState = dns::Subscription::State;

namespace {

struct FleetRig {
  explicit FleetRig(const Fleet::Shape& shape) : fleet(shape, world) { world.clock.advance(1min); }
  ~FleetRig() { CHECK(fleet.oracle().violations().empty()); }

  size_t nodes_in(NodeState state) {
    size_t count = 0;
    for (size_t node = 0; node < fleet.shape().nodes; ++node)
      count += fleet.node(node).subscription().state() == state ? 1 : 0;
    return count;
  }

  size_t connections_during(Duration span) {
    const size_t before = fleet.network().connections_opened();
    world.clock.advance(span);
    return fleet.network().connections_opened() - before;
  }

  std::vector<std::string> lines_with(std::string_view text) const {
    std::vector<std::string> lines;
    std::ranges::copy_if(world.timeline, std::back_inserter(lines),
                         [&](const std::string& line) { return line.find(text) != std::string::npos; });
    return lines;
  }

  World world{1};
  Fleet fleet;
};

}  // namespace

TEST_CASE("in an API server outage a fleet backs off, and then finds the replica that recovers first") {
  constexpr size_t nodes = 150;
  FleetRig rig({.replicas = 3, .nodes = nodes});
  REQUIRE(rig.nodes_in(NodeState::subscribed) == nodes);
  for (size_t slot = 0; slot < 3; ++slot) rig.fleet.set_api_reachable(slot, false);
  rig.world.clock.advance(70s);
  CHECK(rig.nodes_in(NodeState::stale) == nodes);
  CHECK(rig.connections_during(30s) < nodes * 5);

  rig.fleet.set_api_reachable(2, true);
  rig.world.clock.advance(1min);
  CHECK(rig.nodes_in(NodeState::subscribed) == nodes);
  CHECK(rig.fleet.replica(2).hub().counts().keyed == nodes);
}

TEST_CASE("no node cache moves to a replica that restarted during an API server outage") {
  constexpr size_t nodes = 50;
  FleetRig rig({.nodes = nodes, .node = {.secret = Fleet::secret, .limits = {.rebalance_interval = 20s}}});
  for (size_t slot = 0; slot < 2; ++slot) rig.fleet.set_api_reachable(slot, false);
  rig.fleet.kill_replica(1);
  rig.fleet.start_replica(1, rig.fleet.shape().replica);
  rig.world.clock.advance(2min);
  CHECK(rig.fleet.replica(0).hub().counts().keyed == nodes);
}

TEST_CASE("a node cache knows when it cannot leave a replica that is behind") {
  FleetRig rig({.replicas = 1, .nodes = 1});
  rig.fleet.set_api_reachable(0, false);
  rig.world.clock.advance(40s);
  CHECK_FALSE(rig.fleet.node(0).subscription().is_stranded());
  rig.fleet.network().slots()[0].is_in_service = false;
  rig.world.clock.advance(2min);
  CHECK(rig.fleet.node(0).subscription().is_stranded());
}

TEST_CASE("an outage is logged as a change of state and a periodic count") {
  FleetRig rig({.replicas = 1, .nodes = 1});
  rig.world.timeline.clear();
  rig.fleet.kill_replica(0);
  rig.world.clock.advance(5s);
  for (int i = 0; i < 100; ++i) rig.fleet.ask(0, 0, rig.fleet.lookups().front());
  rig.world.clock.advance(2min);
  CHECK(rig.lines_with("cannot subscribe").size() == 1);
  REQUIRE(rig.lines_with("queries failed").size() == 1);
  CHECK(rig.lines_with("logs: 100 queries failed").size() == 1);
}
