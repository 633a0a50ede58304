#pragma once

#include "base/loop/event_loop.hpp"
#include "controllers/leadership/assistant.hpp"
#include "controllers/leadership/takeover.hpp"
#include "server/cluster/readiness_gate.hpp"
#include "server/monitoring/exposition.hpp"

namespace rollcall::cluster {

/// The controllers that a process runs against an API server, and their states.
class ControllerHost {
 public:
  using Takeover = controllers::Takeover;

  /// `namespaces` is empty for the whole cluster.
  ControllerHost(watch::Source& source, const Feed& feed, std::set<std::string> namespaces, EventLoop& loop, Log log);

  /// Stops the running controllers if the choice has changed. The chosen ones start after the feed next publishes.
  void choose(ControllerChoice choice, const Takeover::Options& identity, controllers::assist::NameLifetimes lifetimes);
  void after_publishing();
  /// Releases the Leases, so that another replica can take over at once.
  void resign(Scheduler::Task done);

  // Any thread may call these. A state is null if that controller does not run.
  const char* stateful_set_state() const { return stateful_set_state_; }
  const char* assist_state() const { return assist_state_; }
  const controllers::assist::Conditions& rollout_conditions() const { return conditions_; }
  void expose(monitoring::Exposition& out, const monitoring::Labels& labels) const;

 private:
  watch::Source& source_;
  ReadinessGate readiness_gate_;
  std::set<std::string> namespaces_;
  EventLoop& loop_;
  Log log_;
  ControllerChoice choice_;
  Takeover::Options identity_;
  controllers::assist::NameLifetimes lifetimes_;
  controllers::assist::Conditions conditions_;
  std::atomic<const char*> stateful_set_state_ = nullptr;
  std::atomic<const char*> assist_state_ = nullptr;
  std::optional<Takeover> takeover_;
  std::optional<controllers::Assistant> assistant_;
};

}  // namespace rollcall::cluster
