#pragma once

#include <deque>

#include "base/log/log.hpp"
#include "controllers/api_types.hpp"
#include "controllers/controller.hpp"

namespace rollcall::controllers {

struct PlannedEvent;
struct Step;

/// Runs controllers against a source: watches, queues, writes, retries.
///
/// It acts only while every watch is live. It does not reconcile an object again until the watches show that object's
/// last writes, so a lagging cache never makes it repeat an action.
class Runner final : public Observer {
 public:
  struct Options {
    /// Logs what it would write, and writes nothing.
    bool dry_run = false;
    /// Pods for which this returns false are left out of the cache, to save memory.
    std::function<bool(const Key&, const Pod&)> keeps = [](const Key&, const Pod&) { return true; };
    /// Asked before every write, with the namespace.
    std::function<bool(const std::string&)> may_write = [](const std::string&) { return true; };
    /// The namespaces to watch. "" is the whole cluster.
    std::set<std::string> namespaces = {""};
    /// Called with the condition of each plan of the first controller, and with "" once the object is gone.
    std::function<void(const Key&, std::string_view)> on_condition = [](const Key&, std::string_view) {};
  };

  Runner(std::vector<Controller> controllers, Options options, Source& source, Scheduler& scheduler, Log log);
  ~Runner() override;

  void on_change(Change change) override;
  void on_batch_end() override;
  void on_rewind(Kind kind, uint64_t version) override { cache_.rewind(kind, version); }
  void on_health(const WatchSpec& spec, Health health) override;

 private:
  /// A controller's index, and one of its objects.
  using Id = std::pair<size_t, Key>;
  struct Job;
  /// A job is null until it first runs, which saves memory when the first list queues every object at once.
  using Jobs = std::map<Id, std::unique_ptr<Job>>;

  bool may_change_ownership(const Change& change) const;
  void enqueue_affected(const Ref& ref, bool concerns_ownership);
  /// `cause` is the changed object of another kind, if that is the reason for reconciling.
  void enqueue(const Id& id, const Ref* cause = nullptr);
  void forget_resume_state(const Ref& subject);
  void schedule_work();
  void work();
  void begin(Job& job);
  void take_next_step(Job& job);
  void on_result(Job& job, const Step& step, ApiResult result);
  void end(Job& job);
  void finish_if_observed(Job& job);
  void record_event(Job& job, const PlannedEvent& event);
  void log_dry_run(Job& job);
  Ref subject_of(const Job& job) const;
  const StepHandler& handler_of(const Job& job) const;
  StepHandler::Tools tools_for(Job& job);

  std::vector<Controller> controllers_;
  Options options_;
  Source& source_;
  Scheduler& scheduler_;
  Log log_;
  ObjectCache cache_;
  std::set<std::pair<Kind, std::string>> not_live_;
  Jobs jobs_;
  std::deque<Jobs::iterator> queue_;
  std::set<Id> awaiting_watches_;
  size_t writing_ = 0;
  std::map<uint64_t, Handle> events_;
  uint64_t event_count_ = 0;
  Handle work_;
  std::vector<Handle> watches_;
};

}  // namespace rollcall::controllers
