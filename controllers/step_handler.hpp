#pragma once

#include <functional>
#include <string>

#include "base/loop/scheduler.hpp"
#include "controllers/object_cache.hpp"

namespace rollcall::controllers {

struct Step;

/// Lets a controller follow its steps as the Runner takes them, and perform steps that are not API requests. What it
/// learns goes in the History of the step's object, where the next plan finds it. This base class does nothing.
class StepHandler {
 public:
  /// The parts of the Runner that a handler may use.
  struct Tools {
    ObjectCache& cache;
    Scheduler& scheduler;
    /// Has the other controllers reconcile whatever depends on this object's History.
    std::function<void(const Ref&)> on_history_changed;
  };

  virtual ~StepHandler() = default;

  /// Called when the step's plan begins, and again just before its request is sent.
  virtual void on_pending(const Step& /*step*/, const Tools& /*tools*/) const {}
  virtual void on_skipped(const Step& /*step*/, const Tools& /*tools*/) const {}
  /// Returns true for a failure that the controller reports itself.
  virtual bool on_result(const Step& /*step*/, const ApiResult& /*result*/, const Tools& /*tools*/) const {
    return false;
  }

  /// Starts a step that is not an API request, and later tells `done` whether it succeeded. Returns null for any other.
  [[nodiscard]] virtual Handle perform(const Step& /*step*/, const Tools& /*tools*/,
                                       const std::function<void(bool)>& /*done*/) const {
    return nullptr;
  }

  /// Whether a dry run takes the step.
  virtual bool runs_in_dry_run(const Step& /*step*/) const { return false; }
  /// What a dry run logs for a step that is not an API request, or "".
  virtual std::string describe(const Step& /*step*/) const { return ""; }
};

}  // namespace rollcall::controllers
