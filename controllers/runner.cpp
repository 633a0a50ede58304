#include "controllers/runner.hpp"

#include <utility>

#include "base/random.hpp"
#include "base/text.hpp"
#include "controllers/plan.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::controllers {
namespace {

/// The built-in controllers have five workers each. This limit also bounds the load on the API server.
constexpr size_t max_writing = 8;
/// A limit keeps a long queue from holding up the publishing of records.
constexpr int jobs_per_turn = 32;
constexpr Duration first_retry = 50ms;
constexpr int retry_doublings = 9;
/// How long to wait for a write to show in the watches. It may never show, because a relist can skip it.
constexpr Duration observe_timeout = 30s;
constexpr Duration repeat_warnings_after = 10min;
constexpr size_t max_pending_events = 32;
/// A job rests about five times as long as it took to examine its objects. Small workloads do not rest.
constexpr Duration rest_per_object = 100us;
constexpr size_t max_examined_without_rest = 100;

/// A write that the watches have yet to show.
struct UnobservedWrite {
  ApiRequest request;
  /// The resource version that the write produced, or 0 if it removed the object.
  uint64_t version;

  bool is_visible_in(const ObjectCache& cache) const {
    const Meta* meta = cache.meta(request.ref);
    const bool gone = meta == nullptr || (!request.uid.empty() && meta->uid != request.uid);
    return (gone && request.verb != ApiRequest::Verb::create) ||
           (version != 0 && cache.version(request.ref.kind) >= version);
  }
};

}  // namespace

struct Runner::Job {
  enum class State { idle, queued, writing, awaiting_watches };

  Id id;
  State state = State::idle;
  /// Set if an object changed while the job was busy, so that it must run again.
  bool again = false;
  Plan plan = {};
  size_t next_step = 0;
  bool failed = false;
  int failures = 0;
  std::vector<UnobservedWrite> unobserved = {};
  /// The request under way, or the timeout for the watches to show the writes.
  Handle pending = {};
  Handle wake = {};
  Handle rest = {};
  /// The last plan's `resume`, and the objects that have changed since.
  Plan::Resume resume = {};
  std::set<Ref> changed = {};
  /// The recent log lines and Events, with their times, so that they are not repeated.
  std::map<std::string, Instant> reported = {};
};

Runner::Runner(std::vector<Controller> controllers, Options options, Source& source, Scheduler& scheduler, Log log)
    : controllers_(std::move(controllers)),
      options_(std::move(options)),
      source_(source),
      scheduler_(scheduler),
      log_(std::move(log)),
      cache_(std::ranges::any_of(controllers_, &Controller::selects_by_label)) {
  for (const Controller& controller : controllers_) {
    for (const std::string& ns : options_.namespaces) {
      not_live_.emplace(controller.kind, ns);
      for (const Kind kind : controller.reads) not_live_.emplace(kind, ns);
    }
  }
  const auto detail =
      std::ranges::any_of(controllers_, &Controller::calls_pods) ? watch::Detail::full : watch::Detail::usual;
  for (const auto& [kind, ns] : not_live_) {
    // The cache keeps only a slim view of a Service, so its tree need not be built.
    watches_.push_back(source.watch(
        {.kind = kind, .ns = ns, .unstructured = kind != Kind::pod, .detail = detail, .packed = kind == Kind::service},
        *this));
  }
}

Runner::~Runner() = default;

void Runner::on_change(Change change) {
  const Ref ref = change.ref;
  if (const auto* pod = std::get_if<Pod>(&change.object); pod != nullptr && !options_.keeps(ref.key, *pod))
    change.object = Gone{};
  const bool concerns_ownership = may_change_ownership(change);
  enqueue_affected(ref, concerns_ownership);
  try {
    cache_.apply(std::move(change), scheduler_.wall_time());
  } catch (const FieldError& error) {
    log_.warning("skipping {}: {}", ref.to_string(), error.what());
  }
  if (cache_.meta(ref) == nullptr) forget_resume_state(ref);
  enqueue_affected(ref, concerns_ownership);
}

/// While an object is absent, changes to its dependents are not recorded for it, so its saved state would go stale.
void Runner::forget_resume_state(const Ref& subject) {
  for (size_t i = 0; i < controllers_.size(); ++i) {
    const auto job = controllers_[i].kind == subject.kind ? jobs_.find({i, subject.key}) : jobs_.end();
    if (job != jobs_.end() && job->second) job->second->resume = nullptr;
  }
}

bool Runner::may_change_ownership(const Change& change) const {
  if (std::ranges::none_of(controllers_, &Controller::follows_only_ownership)) return true;
  const Meta* old = cache_.meta(change.ref);
  if (old == nullptr || old->deletion || change.is_deletion()) return true;
  const auto differs = [&](const Meta& next) {
    return next.deletion || next.uid != old->uid || next.owners != old->owners;
  };
  if (const auto* pod = std::get_if<Pod>(&change.object)) return differs(*pod);
  try {
    return differs(watch::meta_from_json(watch::whole_object(change.object).value()));
  } catch (const FieldError&) {
    return true;  // The cache will drop an object that it cannot read.
  }
}

void Runner::enqueue_affected(const Ref& ref, bool concerns_ownership) {
  const Meta* meta = cache_.meta(ref);
  for (size_t i = 0; meta != nullptr && i < controllers_.size(); ++i) {
    const Controller& controller = controllers_[i];
    if (controller.follows_only_ownership && !concerns_ownership) continue;
    if (controller.kind == ref.kind) enqueue({i, ref.key});
    if (std::find(controller.reads.begin(), controller.reads.end(), ref.kind) == controller.reads.end()) continue;
    try {
      for (const Key& key : controller.affected_by(ref, *meta, cache_)) enqueue({i, key}, &ref);
    } catch (const FieldError& error) {
      log_.warning("{}: cannot tell which objects {} affects: {}", controller.name, ref.to_string(), error.what());
    }
  }
}

void Runner::on_batch_end() {
  for (const Id& id : std::set(awaiting_watches_)) finish_if_observed(*jobs_.at(id));
  schedule_work();
}

void Runner::on_health(const WatchSpec& spec, Health health) {
  if (health == Health::live) {
    not_live_.erase({spec.kind, spec.ns});
  } else {
    not_live_.emplace(spec.kind, spec.ns);
  }
  schedule_work();
}

void Runner::enqueue(const Id& id, const Ref* cause) {
  const auto [entry, is_new] = jobs_.try_emplace(id);
  if (is_new) queue_.push_back(entry);
  Job* job = entry->second.get();
  if (job == nullptr) return;
  if (job->resume && cause != nullptr) job->changed.insert(*cause);
  if (job->state == Job::State::idle) {
    job->state = Job::State::queued;
    queue_.push_back(entry);
  }
  job->again = job->state != Job::State::queued;
}

void Runner::schedule_work() {
  // Work starts on a later turn, so that the batch's other observers have finished with it first.
  if (!work_ && !queue_.empty() && not_live_.empty() && writing_ < max_writing)
    work_ = scheduler_.after(0s, [this] { work(); });
}

void Runner::work() {
  for (int turn = 0; turn < jobs_per_turn && !queue_.empty() && not_live_.empty() && writing_ < max_writing; ++turn) {
    const Jobs::iterator entry = queue_.front();
    queue_.pop_front();
    auto& [id, job] = *entry;
    if (!job) job = std::make_unique<Job>(Job{id});
    if (cache_.meta(subject_of(*job)) != nullptr) {
      begin(*job);
    } else {
      if (id.first == 0) options_.on_condition(id.second, "");
      jobs_.erase(entry);
    }
  }
  work_.reset();
  schedule_work();
}

void Runner::begin(Job& job) {
  const Controller& controller = controllers_[job.id.first];
  std::erase_if(job.reported,
                [&](const auto& entry) { return scheduler_.now() - entry.second > repeat_warnings_after; });
  try {
    const WallTime now = scheduler_.wall_time();
    job.plan = job.resume ? job.resume(job.changed, cache_, now) : controller.reconcile(subject_of(job), cache_, now);
  } catch (const std::exception& error) {
    job.plan = {};
    const std::string message =
        fmt::format("{}: skipping {}: {}", controller.name, subject_of(job).to_string(), error.what());
    if (!job.reported.contains(message)) log_.warning("{}", message);
    job.plan.events.push_back({"CannotReconcile", message, true});
  }
  job.resume = std::move(job.plan.resume);
  job.changed.clear();
  if (job.id.first == 0) options_.on_condition(job.id.second, job.plan.condition);
  if (options_.dry_run) log_dry_run(job);
  for (const PlannedEvent& event : job.plan.events) record_event(job, event);

  job.state = Job::State::writing;
  job.next_step = 0;
  job.failed = false;
  ++writing_;
  for (const Step& step : job.plan.steps) handler_of(job).on_pending(step, tools_for(job));
  take_next_step(job);
}

void Runner::log_dry_run(Job& job) {
  for (const Step& step : std::exchange(job.plan.steps, {})) {
    const ApiRequest& request = step.request;
    if (handler_of(job).runs_in_dry_run(step)) job.plan.steps.push_back(step);
    std::string text = request.verb == ApiRequest::Verb::get ? handler_of(job).describe(step) : request.to_string();
    if (request.body && request.verb != ApiRequest::Verb::create) text += ": " + request.body->dump();
    if (!text.empty() && job.reported.emplace(text, scheduler_.now()).second) log_.info("observe: would {}", text);
  }
  job.plan.events.clear();
}

void Runner::take_next_step(Job& job) {
  const std::vector<Step>& steps = job.plan.steps;
  const bool may_write = options_.dry_run || options_.may_write(job.id.second.ns);
  for (; job.next_step < steps.size() && (!may_write || (job.failed && !steps[job.next_step].regardless));
       ++job.next_step) {
    job.failed = true;
    handler_of(job).on_skipped(steps[job.next_step], tools_for(job));
  }
  if (job.next_step == steps.size()) return end(job);
  const Step& step = steps[job.next_step++];
  Handle performing = handler_of(job).perform(step, tools_for(job), [this, &job](bool has_succeeded) {
    ++writing_;
    job.failed |= !has_succeeded;
    job.again = true;
    take_next_step(job);
    schedule_work();
  });
  if (performing) {
    job.pending = std::move(performing);
    // The handler's steps put no load on the API server, and a slow one must not delay the writes of other jobs.
    --writing_;
    return;
  }
  handler_of(job).on_pending(step, tools_for(job));
  job.pending = source_.send(step.request, [this, &job, &step](ApiResult result) {
    on_result(job, step, std::move(result));
    take_next_step(job);
    schedule_work();
  });
}

void Runner::on_result(Job& job, const Step& step, ApiResult result) {
  const ApiRequest& request = step.request;
  const Meta meta = result.object ? watch::meta_from_json(*result.object) : Meta();
  const bool is_as_expected = meta.uid == request.uid && !meta.deletion &&
                              (step.expected_version == 0 || step.expected_version == meta.version);
  if (request.verb == ApiRequest::Verb::get && result.ok() && !is_as_expected) result = {409, {}, "it keeps changing"};
  if (handler_of(job).on_result(step, result, tools_for(job))) {
    job.again = job.failed = true;
    return;
  }
  const Ref target{request.ref.kind, result.object ? watch::key_from_json(*result.object) : request.ref.key};
  const std::string what = fmt::format("{} {} {} in {} {}", to_lower(step.action), info(target.kind).name,
                                       target.key.name, info(subject_of(job).kind).name, job.id.second.name);

  if (result.ok()) {
    if (request.verb != ApiRequest::Verb::get && step.awaits_watch)
      job.unobserved.push_back({{request.verb, target, nullptr, request.uid}, meta.version});
    if (!step.action.empty()) record_event(job, {"Successful" + std::string(step.action), what + " successful"});
    return;
  }
  job.failed = true;
  // A conflict or a missing object usually means that the cache was behind, so it is reported only if it persists.
  if ((result.conflict() || result.not_found()) && job.failures < 5) return;
  const std::string warning = fmt::format("cannot {}: {}", request.to_string(), result.message);
  if (job.reported.emplace(warning, scheduler_.now()).second)
    log_.warning("{}: {}", controllers_[job.id.first].name, warning);
  if (!step.action.empty())
    record_event(job, {"Failed" + std::string(step.action), what + " failed error: " + result.message, true});
}

void Runner::end(Job& job) {
  --writing_;
  job.failures = job.failed ? job.failures + 1 : 0;
  if (job.failed)
    job.plan.wake_at(scheduler_.wall_time() + first_retry * (1 << std::min(job.failures - 1, retry_doublings)));
  job.wake.reset();
  if (job.plan.wake) {
    job.wake = scheduler_.after(*job.plan.wake - scheduler_.wall_time(), [this, &job] {
      job.wake.reset();
      enqueue(job.id);
      schedule_work();
    });
  }
  if (job.plan.examined > max_examined_without_rest) {
    job.rest = scheduler_.after(rest_per_object * job.plan.examined, [this, &job] {
      job.rest.reset();
      on_batch_end();
    });
  }
  job.again |= !job.unobserved.empty() && !job.failed;
  job.plan = {};
  job.state = Job::State::awaiting_watches;
  awaiting_watches_.insert(job.id);
  job.pending = job.unobserved.empty() ? nullptr : scheduler_.after(observe_timeout, [this, &job] {
    job.unobserved.clear();
    on_batch_end();
  });
  finish_if_observed(job);
}

void Runner::finish_if_observed(Job& job) {
  std::erase_if(job.unobserved, [&](const UnobservedWrite& unobserved) { return unobserved.is_visible_in(cache_); });
  if (!job.unobserved.empty() || job.rest) return;
  const Id id = job.id;
  awaiting_watches_.erase(id);
  job.pending.reset();
  job.state = Job::State::idle;
  if (job.again) {
    enqueue(id);
  } else if (!job.wake && !job.resume && job.reported.empty()) {
    jobs_.erase(id);
  }
}

void Runner::record_event(Job& job, const PlannedEvent& event) {
  if (event.warning && !job.reported.emplace(event.message, scheduler_.now()).second) return;
  const Ref subject = subject_of(job);
  const Meta* meta = cache_.meta(subject);
  // Events are best effort: they are neither awaited nor retried.
  if (meta == nullptr || events_.size() >= max_pending_events || !options_.may_write(subject.key.ns)) return;

  const std::string now = format_timestamp(scheduler_.wall_time());
  const std::string_view reporter = controllers_[job.id.first].name;
  Plan plan;
  plan.create(Kind::event, {{"metadata", {{"generateName", subject.key.name + "-"}, {"namespace", subject.key.ns}}},
                            {"involvedObject",
                             {{"apiVersion", info(subject.kind).api_version},
                              {"kind", info(subject.kind).name},
                              {"namespace", subject.key.ns},
                              {"name", subject.key.name},
                              {"uid", meta->uid}}},
                            {"type", event.warning ? "Warning" : "Normal"},
                            {"reason", event.reason},
                            {"message", event.message},
                            {"source", {{"component", reporter}}},
                            {"firstTimestamp", now},
                            {"lastTimestamp", now},
                            {"count", 1}});
  const uint64_t number = ++event_count_;
  events_[number] =
      source_.send(plan.steps.front().request, [this, number](const ApiResult&) { events_.erase(number); });
}

const StepHandler& Runner::handler_of(const Job& job) const {
  return *controllers_[job.id.first].step_handler;
}

StepHandler::Tools Runner::tools_for(Job& job) {
  const auto on_history_changed = [this, &job](const Ref& ref) {
    // A job must not requeue itself this way, or its retries would skip their backoff.
    const bool again = job.again;
    enqueue_affected(ref, /*concerns_ownership=*/false);
    job.again = again;
  };
  return {cache_, scheduler_, on_history_changed};
}

Ref Runner::subject_of(const Job& job) const {
  return {controllers_[job.id.first].kind, job.id.second};
}

}  // namespace rollcall::controllers
