#pragma once

#include <functional>
#include <vector>

#include "controllers/object_cache.hpp"
#include "controllers/step_handler.hpp"

namespace rollcall::controllers {

struct Plan;

/// A controller is two pure functions, `reconcile` and `affected_by`. The Runner does the rest.
struct Controller {
  /// The component that its Events name as their source.
  std::string_view name;
  Kind kind;
  /// The other kinds that it looks at.
  std::vector<Kind> reads;
  /// Plans what to do about an existing object of its kind.
  std::function<Plan(const Ref&, const ObjectCache&, WallTime now)> reconcile;
  /// Returns the objects of its kind to reconcile when an object of a kind in `reads` changes. It is called for both
  /// the old and the new state.
  std::function<std::vector<Key>(const Ref&, const Meta&, const ObjectCache&)> affected_by;
  /// It depends only on which objects exist, who owns them, and which are being deleted.
  bool follows_only_ownership = false;
  /// It needs the cache's lookups by label.
  bool selects_by_label = false;
  /// It makes HTTP calls to pods, for which the cache must keep all their ports.
  bool calls_pods = false;
  std::shared_ptr<const StepHandler> step_handler = std::make_shared<StepHandler>();
};

/// The controller leaves the StatefulSet `ignored` alone.
Controller stateful_set_controller(const Key& ignored = {});

/// The StatefulSets that a change to a Pod, a PersistentVolumeClaim or a ControllerRevision affects.
std::vector<Key> stateful_sets_affected_by(const Ref& ref, const Meta& meta, const ObjectCache& cache);
/// Most pods cannot belong to a StatefulSet, and leaving them out of the cache saves memory.
bool may_belong_to_stateful_set(const Key& key, const Pod& pod);

}  // namespace rollcall::controllers
