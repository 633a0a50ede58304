#include "controllers/leadership/assistant.hpp"

#include "controllers/assist/assist.hpp"

namespace rollcall::controllers {

Assistant::Assistant(Options options, Source& source, Scheduler& scheduler, Log log)
    : options_(std::move(options)), source_(source), scheduler_(scheduler), log_(std::move(log)) {
  if (options_.namespaces.empty()) options_.namespaces = {""};
  if (options_.observe) {
    run();
    return;
  }
  enter("standby");
  election_.emplace(Key{options_.ns, "rollcall-assist"}, options_.identity, source, scheduler, log_, [this] {
    if (election_->is_leader() == runner_.has_value()) return;
    if (!runner_) return run();
    stop();
    enter("standby");
  });
}

void Assistant::enter(const char* state) {
  log_.info("assist: {}", state);
  options_.conditions.clear();
  options_.on_state(state);
}

void Assistant::run() {
  enter(options_.observe ? "observing" : "active");
  namespace_leases_.emplace(options_.ns, source_, scheduler_, log_);
  Runner::Options options{
      .dry_run = options_.observe,
      .keeps = may_belong_to_stateful_set,
      .may_write =
          [this](const std::string& ns) { return election_ && election_->is_leader() && namespace_leases_->holds(ns); },
      .namespaces = options_.namespaces,
      .on_condition = [this](const Key& set, std::string_view condition) { options_.conditions.set(set, condition); }};
  const assist::Context context{
      .lifetimes = options_.lifetimes, .only_observes = options_.observe, .may_act_in = [this](const std::string& ns) {
        return options_.observe || namespace_leases_->claim(ns);
      }};
  runner_.emplace(assist::make_controllers(context, options_.caller), std::move(options), source_, scheduler_, log_);
}

void Assistant::stop() {
  runner_.reset();
  namespace_leases_.reset();
}

void Assistant::resign(Scheduler::Task done) {
  stop();
  if (election_) {
    election_->resign(std::move(done));
  } else {
    done();
  }
}

}  // namespace rollcall::controllers
