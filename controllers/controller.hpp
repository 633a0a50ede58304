#pragma once

#include <functional>
#include <vector>

#include "controllers/world.hpp"

namespace rollcall::watch::controllers {

struct Plan;

/// A controller is two pure functions. The Runner does the rest.
struct Controller {
  /// The source of its Events.
  std::string_view name;
  Kind kind;
  /// The other kinds that it looks at.
  std::vector<Kind> reads;
  /// What to do about an object of its kind that exists.
  std::function<Plan(const Ref&, const World&, WallTime now)> reconcile;
  /// Which objects of its kind a change to one of another concerns. Asked for the old state and for the new.
  std::function<std::vector<Key>(const Ref&, const Meta&, const World&)> concerned;
};

/// It leaves the set `ignored` alone.
Controller stateful_set_controller(const Key& ignored = {});
Controller replica_set_controller();
Controller deployment_controller();
Controller endpoint_slice_controller();
/// One for each kind that can own or be owned.
std::vector<Controller> garbage_collectors();

}  // namespace rollcall::watch::controllers
