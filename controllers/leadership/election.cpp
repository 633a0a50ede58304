#include "controllers/leadership/election.hpp"

#include "controllers/plan.hpp"
#include "watch/objects/from_json.hpp"

namespace rollcall::controllers {
namespace {

/// A request that hangs must leave time for another before the renew deadline.
constexpr Duration request_timeout = 5s;

std::string micro_time(WallTime time) {
  const std::string whole = format_timestamp(time);
  return fmt::format("{}.{:06}Z", whole.substr(0, whole.size() - 1), time.time_since_epoch() % 1s / 1us);
}

}  // namespace

Election::Election(Key lease, std::string identity, Source& source, Scheduler& scheduler, Log log,
                   Scheduler::Task on_update, LeaseTiming timing)
    : lease_{Kind::lease, std::move(lease)},
      identity_(std::move(identity)),
      source_(source),
      scheduler_(scheduler),
      log_(std::move(log)),
      on_update_(std::move(on_update)),
      timing_(timing) {
  attempt();
}

Handle Election::send(ApiRequest request, Source::OnResult done) {
  request.timeout = request_timeout;
  return source_.send(request, std::move(done));
}

void Election::attempt() {
  pending_ = send({ApiRequest::Verb::get, lease_}, [this](const ApiResult& result) { on_lease(result); });
}

void Election::on_lease(const ApiResult& result) {
  if (result.not_found()) return acquire(nullptr);
  if (!result.object) return finish_attempt(result);

  const uint64_t version = watch::meta_from_json(*result.object).version;
  if (std::exchange(seen_version_, version) != version) seen_at_ = scheduler_.now();
  const Field spec = Field(*result.object)["spec"];
  const std::string_view holder = spec["holderIdentity"].text();
  if (holder.empty() || holder == identity_ ||
      scheduler_.now() >= seen_at_ + 1s * spec["leaseDurationSeconds"].count()) {
    return acquire(result.object);
  }
  other_holder_ = holder;
  leader_until_ = {};
  finish_attempt(result);
}

void Election::acquire(const Document& lease) {
  const std::string now = micro_time(scheduler_.wall_time());
  Json spec{
      {"holderIdentity", identity_}, {"leaseDurationSeconds", whole_seconds(timing_.duration)}, {"renewTime", now}};
  if (!lease || Field(*lease)["spec"]["holderIdentity"].text() != identity_) {
    spec["acquireTime"] = now;
    spec["leaseTransitions"] = lease ? Field(*lease)["spec"]["leaseTransitions"].count() + 1 : 0;
  }
  Plan plan;
  if (lease) plan.patch(lease_, watch::meta_from_json(*lease), {{"spec", spec}});
  if (!lease)
    plan.create(Kind::lease, {{"metadata", {{"name", lease_.key.name}, {"namespace", lease_.key.ns}}}, {"spec", spec}});

  pending_ = send(plan.steps.front().request, [this, sent = scheduler_.now()](const ApiResult& result) {
    if (result.object) {
      other_holder_.clear();
      leader_until_ = sent + timing_.renew_deadline;
      expiry_ = scheduler_.after(leader_until_ - scheduler_.now(), on_update_);
      seen_version_ = watch::meta_from_json(*result.object).version;
    }
    finish_attempt(result);
  });
}

void Election::finish_attempt(const ApiResult& result) {
  const std::string error = result.ok() || result.conflict() ? "" : result.message;
  if (warnings_.is_new(error)) log_.warning("cannot hold {}: {}", lease_.to_string(), error);
  pending_ = scheduler_.after(timing_.retry_period, [this] { attempt(); });
  on_update_();
}

void Election::resign(Scheduler::Task done) {
  pending_.reset();
  expiry_.reset();
  if (std::exchange(leader_until_, {}) <= scheduler_.now()) return done();
  Plan plan;
  plan.patch(lease_, {.version = seen_version_}, {{"spec", {{"holderIdentity", ""}, {"leaseDurationSeconds", 1}}}});
  pending_ = send(plan.steps.front().request, [done = std::move(done)](const ApiResult&) { done(); });
}

}  // namespace rollcall::controllers
