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
  /// Such as `Create` or `Delete`, to report the outcome in an Event.
  std::string_view action = {};
  /// Also runs after an earlier step has failed.
  bool regardless = false;
  /// For a `get`: fails unless the object still has this version, if it is not 0.
  uint64_t expected_version = 0;
  /// After this write, the object is not reconciled again until the watches show the write.
  bool awaits_watch = true;

  // The Runner ignores the remaining fields, which are for assist's StepHandler.

  /// A refusal goes in the object's History, for the controller to report and to retry. Needs `request.uid`.
  bool may_be_refused = false;
  /// If set, this goes to the pod that `request` names, in the request's place. The outcome goes in the pod's History.
  std::shared_ptr<const Call> call = {};
  /// For a call: it fails on any other verdict.
  std::optional<CallOutcome::Verdict> expected_verdict = {};
};

/// What a controller wants done about one object, in order. A step that fails ends it.
struct Plan {
  using Resume = std::function<Plan(const std::set<Ref>& changed, const ObjectCache&, WallTime now)>;

  /// As with the stock controllers, no pass makes more writes than about this.
  static constexpr size_t max_steps = 500;

  std::vector<Step> steps;
  std::vector<PlannedEvent> events;
  /// When to look again, though nothing has changed.
  std::optional<WallTime> wake;
  /// A constant word for the object's state, for the metrics.
  std::string_view condition;
  /// How many objects it took to make this. The Runner rests in proportion, so that a stream of small changes to a
  /// large workload costs no more than a share of the time.
  size_t examined = 0;
  /// If set, it stands in for the controller's `reconcile` the next time, and hears which other objects have changed.
  /// It must give the same plan, and may remember what makes that quicker.
  Resume resume;

  void create(Kind kind, Json object, std::string_view action = {});
  /// Applies only to the version in `meta`.
  void patch(const Ref& ref, const Meta& meta, Json changes, std::string_view action = {});
  void remove(const Ref& ref, const Meta& meta, std::string_view action = {}, Cascade cascade = Cascade::background);
  /// Ends the plan unless the cluster holds this very version.
  void confirm(const Ref& ref, const Meta& meta);
  /// Writes those of the fields that differ. An absent field counts as 0.
  void set_status(const Ref& ref, const Unstructured& object, const Json& status);
  void wake_at(WallTime time) { wake = std::min(wake.value_or(time), time); }
  bool is_full() const { return steps.size() >= max_steps; }
};

/// Whether `pod` has been ready for `min_ready`. No event marks that moment, so `plan` is told to wake for it.
bool is_available(const Pod& pod, Duration min_ready, WallTime now, Plan& plan);

/// A count, or a percentage of `total`.
int scaled_count(const Field& field, int total, bool round_up, int fallback);

/// A pod from a template, yet to be given a name.
Json pod_from_template(const Json& pod_template, const Ref& owner, const Meta& owner_meta);

}  // namespace rollcall::controllers
