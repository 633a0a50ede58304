#include "controllers/leadership/takeover.hpp"

#include <utility>

namespace rollcall::controllers {

Takeover::Takeover(Options options, Source& source, Scheduler& scheduler, Log log, std::function<void(State)> on_state)
    : options_(std::move(options)),
      canary_{options_.ns, "rollcall-canary"},
      source_(source),
      scheduler_(scheduler),
      log_(std::move(log)),
      on_state_(std::move(on_state)) {
  enter(options_.observe ? State::observing : State::standby);
  if (options_.observe) {
    run({.dry_run = true});
  } else {
    election_.emplace(Key{options_.ns, "rollcall-controller"}, options_.identity, source, scheduler, log_,
                      [this] { update(); });
  }
}

void Takeover::update() {
  State state = State::standby;
  if (election_->is_leader()) {
    // The update runs on a later turn of the event loop, since it may destroy the RivalWatch that asks for it.
    const auto update_soon = [this] { update_ = scheduler_.after(0s, [this] { update(); }); };
    if (!rivals_) rivals_.emplace(canary_, options_.writer, source_, scheduler_, log_, update_soon);
    state = State::waiting;
    if (rivals_->verdict() == RivalWatch::Verdict::clear) state = State::active;
    if (rivals_->verdict() == RivalWatch::Verdict::rival) state = State::blocked;
  } else {
    rivals_.reset();
  }
  if (!enter(state)) return;
  runner_.reset();
  if (state == State::active)
    run({.may_write = [this](const std::string& /*ns*/) {
      return election_->is_leader() && rivals_->verdict() == RivalWatch::Verdict::clear;
    }});
}

bool Takeover::enter(State state) {
  if (std::exchange(state_, state) == state) return false;
  log_.info("StatefulSet controller: {}", state_names.at(static_cast<size_t>(state)));
  on_state_(state);
  return true;
}

void Takeover::run(Runner::Options options) {
  options.keeps = may_belong_to_stateful_set;
  runner_.emplace(std::vector{stateful_set_controller(canary_)}, std::move(options), source_, scheduler_, log_);
}

void Takeover::resign(Scheduler::Task done) {
  update_.reset();
  runner_.reset();
  rivals_.reset();
  if (election_) {
    election_->resign(std::move(done));
  } else {
    done();
  }
}

}  // namespace rollcall::controllers
