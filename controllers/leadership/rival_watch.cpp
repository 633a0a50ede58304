#include "controllers/leadership/rival_watch.hpp"

#include "controllers/plan.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::controllers {
namespace {

constexpr Duration probe_interval = 10s;
/// The built-in controller reacts to the canary in about 20 ms, unless it is busy.
constexpr Duration answer_time = 3s;
/// A kube-controller-manager that has just taken over fills its caches before it acts.
constexpr Duration manager_start_time = 15s;
constexpr Duration quiet_time = 1min;
constexpr Duration manager_poll = 1s;

Json make_canary(const Key& key) {
  const Json labels{{"rollcall.dev/canary", "true"}};
  const Json container{{"name", "none"}, {"image", "none"}};
  return {{"metadata", {{"name", key.name}, {"namespace", key.ns}, {"labels", labels}}},
          {"spec",
           {{"replicas", 0},
            {"serviceName", key.name},
            {"selector", {{"matchLabels", labels}}},
            {"template", {{"metadata", {{"labels", labels}}}, {"spec", {{"containers", Json::array({container})}}}}}}}};
}

}  // namespace

RivalWatch::RivalWatch(Key canary, std::string writer, Source& source, Scheduler& scheduler, Log log,
                       Scheduler::Task on_update)
    : canary_{Kind::stateful_set, std::move(canary)},
      writer_(std::move(writer)),
      source_(source),
      scheduler_(scheduler),
      log_(std::move(log)),
      on_update_(std::move(on_update)),
      watch_(source.watch({.kind = Kind::stateful_set, .unstructured = true}, *this)) {
  check_manager();
}

void RivalWatch::on_health(const WatchSpec& /*spec*/, Health health) {
  live_ = health == Health::live;
  if (live_ && !std::exchange(listed_, true)) update_canary();
}

void RivalWatch::on_change(Change change) {
  const Key& key = change.ref.key;
  const auto* document = std::get_if<Document>(&change.object);
  if (document == nullptr) {
    foreign_writes_.erase(key);
    return;
  }
  const Field set(**document);

  const std::vector<std::string> before = std::exchange(foreign_writes_[key], {});
  for (const Field& entry : set["metadata"]["managedFields"].items()) {
    if (entry["subresource"].text() != "status" || entry["manager"].text() == writer_) continue;
    const std::string& request =
        foreign_writes_[key].emplace_back(entry["manager"].string() + " " + entry["time"].string());
    if (listed_ && std::find(before.begin(), before.end(), request) == before.end()) {
      note_rival(fmt::format("{} wrote the status of {}", entry["manager"].text(), key.to_string()));
    }
  }
  if (key != canary_.key) return;
  const int answered = set["status"]["observedGeneration"].count();
  if (std::exchange(answered_generation_, answered) != answered && answered >= first_generation_.value_or(INT32_MAX)) {
    note_rival("something answered the canary " + key.to_string());
  }
}

void RivalWatch::update_canary() {
  // Any change to the spec makes a new generation, but a change to `minReadySeconds` makes no new revision.
  const int64_t mark = whole_seconds(scheduler_.wall_time().time_since_epoch()) % 1'000'000 + 1;
  const ApiRequest update{ApiRequest::Verb::patch, canary_,
                          std::make_shared<const Json>(Json{{"spec", {{"minReadySeconds", mark}, {"replicas", 0}}}})};
  canary_task_ = source_.send(update, [this](const ApiResult& result) {
    if (!result.not_found()) return on_canary_written(result);
    first_generation_.reset();
    Plan plan;
    plan.create(Kind::stateful_set, make_canary(canary_.key));
    canary_task_ =
        source_.send(plan.steps.front().request, [this](const ApiResult& created) { on_canary_written(created); });
  });
}

void RivalWatch::on_canary_written(const ApiResult& result) {
  warn_once(
      canary_warnings_,
      result.object ? "" : fmt::format("cannot write the canary {}: {}", canary_.key.to_string(), result.message));
  if (result.object && !canary_is_written_) listen_until_ = std::max(listen_until_, scheduler_.now() + answer_time);
  canary_is_written_ = result.object != nullptr;
  if (result.object && !first_generation_) {
    first_generation_ = Field(*result.object)["metadata"]["generation"].count();
    if (answered_generation_ == *first_generation_)
      note_rival("something answered the canary " + canary_.key.to_string());
  }
  canary_task_ = scheduler_.after(canary_is_written_ ? probe_interval : answer_time, [this] { update_canary(); });
}

void RivalWatch::check_manager() {
  manager_task_ = source_.send({ApiRequest::Verb::get, {Kind::lease, {"kube-system", "kube-controller-manager"}}},
                               [this](const ApiResult& result) {
                                 on_manager_lease(result);
                                 manager_task_ = scheduler_.after(manager_poll * (verdict_ == Verdict::clear ? 10 : 1),
                                                                  [this] { check_manager(); });
                                 decide();
                               });
}

void RivalWatch::on_manager_lease(const ApiResult& result) {
  if (!result.object) {
    manager_state_is_known_ = result.not_found();
    return warn_once(manager_warnings_,
                     result.not_found() ? "" : "cannot read kube-controller-manager's Lease: " + result.message);
  }
  const Field spec = Field(*result.object)["spec"];
  const Instant now = scheduler_.now();
  const Duration term = 1s * spec["leaseDurationSeconds"].count();
  const uint64_t version = watch::meta_from_json(*result.object).version;
  const std::string holder = spec["holderIdentity"].string();

  const auto earlier = std::exchange(manager_version_, version);
  if (!earlier) {
    // At first, the Lease's own timestamp has to do. Later, expiry is timed from the renewals that are observed.
    manager_expiry_ = now + (spec["renewTime"].time().value_or(WallTime()) + term - scheduler_.wall_time());
  } else if (earlier != version) {
    if (holder != manager_holder_) listen_until_ = now + manager_start_time;
    manager_expiry_ = now + term;
  }
  manager_holder_ = holder;
  manager_state_is_known_ = !holder.empty() && now < manager_expiry_;
  warn_once(manager_warnings_, manager_state_is_known_ ? ""
                                                       : "kube-controller-manager's Lease has lapsed, so there is no "
                                                         "telling whether it runs a StatefulSet controller");
}

void RivalWatch::note_rival(const std::string& evidence) {
  if (scheduler_.now() >= rival_until_) {
    log_.error(
        "another StatefulSet controller is running ({}), so this one writes nothing until the other has been inactive "
        "for a minute. Set --controllers=*,-statefulset-controller on every kube-controller-manager, or turn "
        "`controllers` off in the other Rollcall installation.",
        evidence);
  }
  rival_until_ = scheduler_.now() + quiet_time;
  decide();
}

void RivalWatch::warn_once(RepeatFilter& filter, const std::string& text) {
  if (filter.is_new(text)) log_.warning("{}", text);
}

void RivalWatch::decide() {
  const Instant now = scheduler_.now();
  const bool absence_is_conclusive = live_ && canary_is_written_ && manager_state_is_known_ && now >= listen_until_;
  // Once the verdict is `clear`, only evidence of a rival changes it. Trouble in the control plane is no reason to stop
  // reconciling StatefulSets.
  const Verdict verdict = now < rival_until_                                    ? Verdict::rival
                          : absence_is_conclusive || verdict_ == Verdict::clear ? Verdict::clear
                                                                                : Verdict::unsure;
  if (std::exchange(verdict_, verdict) != verdict) on_update_();
}

}  // namespace rollcall::controllers
