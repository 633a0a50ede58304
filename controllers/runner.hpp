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
/// It acts only while every watch is live, takes one object at a time for each controller, and does not look at an
/// object again until the watches show its last writes. So a lagging view never makes it do anything twice.
class Runner final : public Observer {
 public:
  struct Options {
    /// Logs what it would write, and writes nothing.
    bool dry_run = false;
    /// Pods that fail this are treated as absent, which saves their memory.
    std::function<bool(const Key&, const Pod&)> keeps = [](const Key&, const Pod&) { return true; };
    /// Asked before every write, with the namespace.
    std::function<bool(const std::string&)> may_write = [](const std::string&) { return true; };
    /// To watch, where "" is the whole cluster.
    std::set<std::string> namespaces = {""};
    /// Hears the condition in each plan of the first controller, and "" once the object is gone.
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
  /// A job that has yet to begin is null, since a first list queues every object at once.
  using Jobs = std::map<Id, std::unique_ptr<Job>>;

  bool may_change_ownership(const Change& change) const;
  void enqueue_affected(const Ref& ref, bool concerns_ownership);
  /// `cause` is the object of another kind, if any, whose change calls for it.
  void enqueue(const Id& id, const Ref* cause = nullptr);
  void forget_resumption(const Ref& subject);
  void schedule_work();
  void work();
  void begin(Job& job);
  void take_next_step(Job& job);
  void on_result(Job& job, const Step& step, ApiResult result);
  void end(Job& job);
  void settle(Job& job);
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
  std::set<Id> settling_;
  size_t writing_ = 0;
  std::map<uint64_t, Handle> events_;
  uint64_t event_count_ = 0;
  Handle work_;
  std::vector<Handle> watches_;
};

}  // namespace rollcall::controllers
