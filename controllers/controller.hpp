#pragma once

#include <functional>
#include <vector>

#include "controllers/object_cache.hpp"
#include "controllers/step_handler.hpp"

namespace rollcall::controllers {

struct Plan;

/// A controller is two pure functions. The Runner does the rest.
struct Controller {
  /// The source of its Events.
  std::string_view name;
  Kind kind;
  /// The other kinds that it looks at.
  std::vector<Kind> reads;
  /// What to do about an object of its kind that exists.
  std::function<Plan(const Ref&, const ObjectCache&, WallTime now)> reconcile;
  /// Which objects of its kind a change to one of another concerns. Asked for the old state and for the new.
  std::function<std::vector<Key>(const Ref&, const Meta&, const ObjectCache&)> affected_by;
  /// It goes only by which objects exist, who owns them, and which are being deleted.
  bool follows_only_ownership = false;
  /// It needs the cache's lookups by label.
  bool selects_by_label = false;
  /// Its plans have calls, for which it needs more of each pod.
  bool calls_pods = false;
  std::shared_ptr<const StepHandler> step_handler = std::make_shared<StepHandler>();
};

/// The controller leaves the set `ignored` alone.
Controller stateful_set_controller(const Key& ignored = {});

/// The sets that a change to a pod, a claim or a revision concerns.
std::vector<Key> stateful_sets_affected_by(const Ref& ref, const Meta& meta, const ObjectCache& cache);
/// Most pods cannot, and leaving them out of the cache saves memory.
bool may_belong_to_stateful_set(const Key& key, const Pod& pod);

}  // namespace rollcall::controllers
