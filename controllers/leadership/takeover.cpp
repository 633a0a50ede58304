#include "controllers/leadership/takeover.hpp"

#include <utility>

#include "watch/objects/endpoint_rules.hpp"

namespace rollcall::watch::controllers {

Takeover::Takeover(Options options, Source& source, Scheduler& scheduler, Log log, std::function<void(State)> on_state)
    : options_(std::move(options)),
      canary_{options_.space, "rollcall-canary"},
      source_(source),
      scheduler_(scheduler),
      log_(std::move(log)),
      on_state_(std::move(on_state)) {
  enter(options_.observe ? State::observing : State::standby);
  if (options_.observe) {
    run({.dry_run = true});
  } else {
    election_.emplace(Key{options_.space, "rollcall-controller"}, options_.identity, source, scheduler, log_,
                      [this] { update(); });
  }
}

void Takeover::update() {
  State state = State::standby;
  if (election_->is_leader()) {
    // On a later turn, since an update may destroy the caller.
    const auto update_soon = [this] { update_ = scheduler_.after(0s, [this] { update(); }); };
    if (!rivals_) rivals_.emplace(canary_, options_.writer, source_, scheduler_, log_, update_soon);
    using enum RivalWatch::Verdict;
    state = rivals_->verdict() == clear ? State::active : rivals_->verdict() == rival ? State::blocked : State::waiting;
  } else {
    rivals_.reset();
  }
  if (!enter(state)) return;
  runner_.reset();
  if (state == State::active)
    run({.may_write = [this] { return election_->is_leader() && rivals_->verdict() == RivalWatch::Verdict::clear; }});
}

bool Takeover::enter(State state) {
  if (std::exchange(state_, state) == state) return false;
  log_.info("StatefulSet controller: {}", state_names.at(static_cast<size_t>(state)));
  on_state_(state);
  return true;
}

void Takeover::run(Runner::Options options) {
  // Most of a cluster's pods can be no set's.
  options.keeps = [](const Key& key, const Pod& pod) {
    return Ordinal::of(key.name) || (pod.controller() != nullptr && pod.controller()->kind == "StatefulSet");
  };
  runner_.emplace(std::vector{stateful_set_controller(canary_)}, std::move(options), source_, scheduler_, log_);
}

void Takeover::resign(Scheduler::Task done) {
  update_.reset();
  runner_.reset();
  rivals_.reset();
  election_ ? election_->resign(std::move(done)) : done();
}

}  // namespace rollcall::watch::controllers
