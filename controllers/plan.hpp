#pragma once

#include <nlohmann/json.hpp>

#include "controllers/api_types.hpp"
#include "controllers/object_cache.hpp"

namespace rollcall::controllers {

/// An Event about the object being reconciled.
struct PlannedEvent {
  std::string reason;
  std::string message;
  bool warning = false;
};

struct Step {
  /// A `get` confirms that the object with `request.uid` exists and is not being deleted, and fails otherwise.
  ApiRequest request;
  /// A verb such as `Create` or `Delete`. If it is set, the outcome is reported in an Event.
  std::string_view action = {};
  /// Also runs after an earlier step has failed.
  bool regardless = false;
  /// For a `get`: fails unless the object still has this version, if it is not 0.
  uint64_t expected_version = 0;
  /// After this write, the object is not reconciled again until the watches show the write.
  bool awaits_watch = true;

  // The Runner ignores the remaining fields, which are for assist's StepHandler.

  /// A refusal is recorded in the object's History, and the controller reports and retries it. Needs `request.uid`.
  bool may_be_refused = false;
  /// If set, this call is made to the pod that `request` names, instead of sending the request. The outcome is recorded
  /// in the pod's History.
  std::shared_ptr<const Call> call = {};
  /// If set, the step fails when the call has any other verdict.
  std::optional<CallOutcome::Verdict> expected_verdict = {};
};

/// What a controller wants done about one object, in order. After a step fails, only those marked `regardless` run.
struct Plan {
  using Resume = std::function<Plan(const std::set<Ref>& changed, const ObjectCache&, WallTime now)>;

  /// As with the built-in controllers, one pass makes at most about this many writes.
  static constexpr size_t max_steps = 500;

  std::vector<Step> steps;
  std::vector<PlannedEvent> events;
  /// When to reconcile again, even if nothing changes.
  std::optional<WallTime> wake;
  /// The object's state, for metrics. It must be a string constant.
  std::string_view condition;
  /// How many objects the controller examined. The Runner rests in proportion, so that a stream of small changes to a
  /// large workload takes only a share of the thread's time.
  size_t examined = 0;
  /// If set, it is called next time instead of the controller's `reconcile`, with the objects that have changed since.
  /// It must return the same plan as `reconcile` would, but may keep state that makes that quicker.
  Resume resume;

  void create(Kind kind, Json object, std::string_view action = {});
  /// The patch fails if the object's resource version is no longer the one in `meta`.
  void patch(const Ref& ref, const Meta& meta, Json changes, std::string_view action = {});
  void remove(const Ref& ref, const Meta& meta, std::string_view action = {}, Cascade cascade = Cascade::background);
  /// Adds a step that fails unless the API server still has this version of the object.
  void confirm(const Ref& ref, const Meta& meta);
  /// Plans to write the status if any of these fields differs. An absent field counts as 0.
  void set_status(const Ref& ref, const Unstructured& object, const Json& status);
  void wake_at(WallTime time) { wake = std::min(wake.value_or(time), time); }
  bool is_full() const { return steps.size() >= max_steps; }
};

/// Whether `pod` has been ready for `min_ready`. No event marks that moment, so `plan` is told to wake for it.
bool is_available(const Pod& pod, Duration min_ready, WallTime now, Plan& plan);

/// Reads a field that is a count, or a percentage of `total`.
int scaled_count(const Field& field, int total, bool round_up, int fallback);

/// Makes a pod from a template. It has a `generateName` but no name yet.
Json pod_from_template(const Json& pod_template, const Ref& owner, const Meta& owner_meta);

}  // namespace rollcall::controllers
