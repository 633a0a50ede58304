#include "controllers/assist/steps.hpp"

#include <algorithm>
#include <utility>

namespace rollcall::controllers::assist {
namespace {

class AssistStepHandler final : public StepHandler {
 public:
  explicit AssistStepHandler(Caller caller) : caller_(std::move(caller)) {}

  /// A pod counts as unavailable as soon as its eviction is planned, so that no other plan relies on it meanwhile.
  void on_pending(const Step& step, const Tools& tools) const override { mark_eviction_pending(step, true, tools); }
  void on_skipped(const Step& step, const Tools& tools) const override { mark_eviction_pending(step, false, tools); }

  bool on_result(const Step& step, const ApiResult& result, const Tools& tools) const override {
    History* history = step.may_be_refused ? history_of(step, tools) : nullptr;
    if (history == nullptr) return false;
    if (result.was_refused()) mark_eviction_pending(step, false, tools);
    const WallTime now = tools.scheduler.wall_time();
    const bool is_label = step.request.ref.kind == Kind::pod && step.request.verb == ApiRequest::Verb::patch;
    std::optional<History::Refusal>& refusal = is_label ? history->label_refusal : history->refusal;
    const WallTime since = refusal ? refusal->since : now;
    refusal.reset();
    if (result.code >= 400 && !result.conflict() && !result.not_found())
      refusal = {since, now, result.code, result.message};
    if (is_label) tools.on_history_changed(step.request.ref);
    return refusal.has_value();
  }

  Handle perform(const Step& step, const Tools& tools, const std::function<void(bool)>& done) const override {
    if (!step.call) return nullptr;
    const auto record = [&step, tools, done, started = tools.scheduler.wall_time()](const CallOutcome& outcome) {
      // The outcome is void if the pod's address or readiness changed during the call.
      History* history = history_of(step, tools);
      const bool is_valid =
          history != nullptr && std::max(history->addresses_since, history->readiness_since) <= started;
      if (is_valid && history->record(*step.call, outcome, tools.scheduler.wall_time()))
        tools.on_history_changed(step.request.ref);
      done(is_valid && outcome.verdict == step.expected_verdict.value_or(outcome.verdict));
    };
    if (step.call->fault.empty()) return caller_(*step.call, record);
    return tools.scheduler.after(0s, [record, &step] { record({CallOutcome::Verdict::unknown, step.call->fault}); });
  }

  /// Probes change nothing, so they run, except for those that only confirm an eviction.
  bool runs_in_dry_run(const Step& step) const override {
    return step.call && !is_hook(step) && !step.expected_verdict;
  }
  std::string describe(const Step& step) const override {
    return is_hook(step) ? "call before-evict, and evict " + step.request.ref.to_string() : "";
  }

 private:
  static bool is_hook(const Step& step) { return step.call && step.call->purpose == Call::Purpose::before_evict; }

  static History* history_of(const Step& step, const Tools& tools) {
    return tools.cache.edit_history(step.request.ref, step.request.uid);
  }

  static void mark_eviction_pending(const Step& step, bool is_pending, const Tools& tools) {
    History* history = step.request.verb == ApiRequest::Verb::evict ? history_of(step, tools) : nullptr;
    if (history == nullptr) return;
    history->eviction_pending_until = is_pending ? tools.scheduler.wall_time() + step.request.timeout : WallTime();
    tools.on_history_changed(step.request.ref);
  }

  Caller caller_;
};

}  // namespace

void plan_eviction(const Key& key, const Pod& pod, Plan& plan) {
  // The pod's History shows the eviction until the watch does, so there is no need to wait for the watch.
  plan.steps.push_back({.request = {ApiRequest::Verb::evict, {Kind::pod, key}, nullptr, pod.uid},
                        .action = "Evict",
                        .awaits_watch = false,
                        .may_be_refused = true});
}

void plan_call(const Key& key, const Pod& pod, Call call, Plan& plan, std::optional<CallOutcome::Verdict> expected) {
  plan.steps.push_back({.request = {ApiRequest::Verb::get, {Kind::pod, key}, nullptr, pod.uid},
                        .call = std::make_shared<const Call>(std::move(call)),
                        .expected_verdict = expected});
}

std::shared_ptr<const StepHandler> make_step_handler(Caller caller) {
  return std::make_shared<AssistStepHandler>(std::move(caller));
}

}  // namespace rollcall::controllers::assist
