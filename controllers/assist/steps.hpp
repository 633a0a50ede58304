#pragma once

#include <memory>
#include <optional>

#include "controllers/call.hpp"
#include "controllers/plan.hpp"
#include "controllers/step_handler.hpp"

// The kinds of step that only assist takes: evictions, and HTTP calls to pods.
namespace rollcall::controllers::assist {

/// Unlike a deletion, an eviction respects PodDisruptionBudgets.
void plan_eviction(const Key& key, const Pod& pod, Plan& plan);
/// If `expected` is given, any other verdict fails the step.
void plan_call(const Key& key, const Pod& pod, Call call, Plan& plan,
               std::optional<CallOutcome::Verdict> expected = {});

/// Makes calls through `caller`. Records their outcomes, pending evictions and refused writes in each object's History.
std::shared_ptr<const StepHandler> make_step_handler(Caller caller);

}  // namespace rollcall::controllers::assist
