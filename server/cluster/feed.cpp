#include "server/cluster/feed.hpp"

#include <algorithm>
#include <utility>

namespace rollcall::cluster {
namespace {

using watch::Health;
using watch::Kind;
using zones::Publisher;

/// If the Pod watch fails for this long while the EndpointSlice watch works, names follow the EndpointSlices instead.
constexpr Duration pod_watch_grace_period = 30s;
/// A resumed watch is reported as live shortly before its missed events arrive, so we wait this long before trusting
/// it.
constexpr Duration pod_catch_up_time = 1s;

}  // namespace

Feed::Feed(const WatchSettings& settings, watch::Source& source, const Publishers& publishers, Scheduler& scheduler,
           Log log, Scheduler::Task after_publishing)
    : settings_(settings),
      publishers_(publishers),
      scheduler_(scheduler),
      log_(std::move(log)),
      after_publishing_(std::move(after_publishing)),
      uses_pods_(settings.watches_members()),
      as_of_(scheduler.wall_time()) {
  if (!settings.namespaces.empty() && !settings.labels.empty() && !settings.imports)
    selector_report_.emplace(settings_, log_);
  const auto subscribe = [&](watch::WatchSpec spec, bool is_for_jobs = false) {
    spec.detail = settings.detail;
    watch::Observer& observer = is_for_jobs ? static_cast<watch::Observer&>(job_pods_) : *this;
    watches_[{spec.kind, spec.ns, is_for_jobs}] = {.handle = source.watch(spec, observer), .confirmed = as_of_};
  };
  watch::Selector pods = settings.labels;
  if (!settings.watches_every_pod())
    pods.require({std::string(watch::label::pod_name), watch::Selector::Operator::exists});
  watch::Selector job_pods = settings.labels;
  job_pods.require({std::string(watch::label::job_index), watch::Selector::Operator::exists});
  job_pods.require({std::string(watch::label::pod_name), watch::Selector::Operator::does_not_exist});

  // A Role cannot grant a watch on Namespaces, so we assume that the configured namespaces exist.
  if (settings.namespaces.empty()) subscribe({Kind::namespace_object, "", settings.namespace_labels});
  for (const std::string& ns : settings.namespaces.empty() ? std::set<std::string>{""} : settings.namespaces) {
    if (!ns.empty())
      publishers.call(&Publisher::apply, watch::Change{{Kind::namespace_object, {"", ns}}, watch::Namespace{}},
                      as_of_.load());
    subscribe({Kind::service, ns, settings.labels});
    if (settings.watch_slices) subscribe({Kind::endpoint_slice, ns, settings.labels});
    if (settings.watch_all_pods || settings.watches_members()) subscribe({Kind::pod, ns, pods});
    if (settings.watches_members() && !settings.watches_every_pod()) subscribe({Kind::pod, ns, job_pods}, true);
  }
}

void Feed::start_from(std::vector<watch::Change> objects, WallTime contact, bool has_all_pods) {
  for (auto& [key, watch] : watches_) watch.confirmed = contact;
  update_freshness();
  publishers_.call(&Publisher::publish_provisionally, std::move(objects), contact, has_all_pods);
  for (const std::string& ns : settings_.namespaces)
    publishers_.call(&Publisher::apply, watch::Change{{Kind::namespace_object, {"", ns}}, watch::Namespace{}}, contact);
}

bool Feed::has_reached_source() const {
  return std::any_of(watches_.begin(), watches_.end(),
                     [](const auto& entry) { return entry.second.health != Health::failing; });
}

void Feed::take(watch::Change change, bool is_from_job_watch) {
  ++change_count_;
  if (selector_report_) selector_report_->note(change);
  if (synced_ && !batch_started_) batch_started_ = change.arrived.value_or(scheduler_.now());
  if (synced_) note_trigger(change);
  if (const auto* pod = std::get_if<watch::Pod>(&change.object); pod != nullptr && !is_from_job_watch)
    newest_pod_ = std::max(newest_pod_, pod->version);
  if (change.ref.kind != Kind::pod || settings_.watches_every_pod())
    return publishers_.call(&Publisher::apply, std::move(change), scheduler_.wall_time());
  for (watch::Change& admitted : arbiter_.admit(std::move(change), is_from_job_watch, publishers_.fullest().objects()))
    publishers_.call(&Publisher::apply, std::move(admitted), scheduler_.wall_time());
}

void Feed::note_trigger(const watch::Change& change) {
  const auto* slice = std::get_if<watch::EndpointSlice>(&change.object);
  const auto* service = slice != nullptr && slice->triggered
                            ? publishers_.fullest().find_service({change.ref.key.ns, slice->service})
                            : nullptr;
  if (service != nullptr && service->type == watch::Service::Type::headless) {
    counters_.programming_delays.record(scheduler_.wall_time() - *slice->triggered);
  }
}

void Feed::on_batch_end() {
  if (synced_) publish();
}

void Feed::on_rewind(Kind kind, uint64_t version) {
  if (kind != Kind::pod) return;
  newest_pod_ = std::min(newest_pod_, version);
  newest_published_pod_ = 0;
}

void Feed::publish() {
  publishers_.call(&Publisher::publish, scheduler_.wall_time());
  if (selector_report_) selector_report_->report(uses_pods_);
  if (const auto started = std::exchange(batch_started_, std::nullopt))
    counters_.update_delays.record(scheduler_.now() - *started);
  // A list is not ordered by resource version, so a partial list does not prove that all older Pods have arrived.
  const auto may_be_partial = [](const auto& entry) {
    return entry.first.kind == Kind::pod && !entry.first.is_for_jobs && entry.second.health != Health::live;
  };
  if (std::ranges::none_of(watches_, may_be_partial)) newest_published_pod_ = newest_pod_;
  const auto owes_serial = [](const auto& publisher) { return publisher->catalog().owes_serial(); };
  if (std::ranges::any_of(publishers_.all(), owes_serial) && !serial_timer_) {
    serial_timer_ = scheduler_.after(1s - scheduler_.wall_time().time_since_epoch() % 1s, [this] {
      serial_timer_.reset();
      publish();
    });
  }
  after_publishing_();
}

bool Feed::has_yet_to_publish(const watch::Pod& pod) const {
  return uses_pods_ && pod.version > newest_published_pod_ && pod.labels.find(watch::label::pod_name) &&
         settings_.labels.matches(pod.labels);
}

void Feed::set_health(const WatchKey& key, Health health) {
  Watch& changed = watches_.at(key);
  {
    const std::lock_guard lock(health_mutex_);
    if (health == Health::live) {
      changed.listed = true;
      changed.confirmed = scheduler_.wall_time();
    }
    if (std::exchange(changed.health, health) == health) return;
  }
  if (settings_.watches_members()) reconsider_pods();
  if (key.kind == Kind::pod && health == Health::live) on_batch_end();
  update_freshness();
}

std::vector<Feed::WatchStatus> Feed::watch_statuses() const {
  const std::lock_guard lock(health_mutex_);
  std::vector<WatchStatus> statuses;
  for (const auto& [key, watch] : watches_) {
    if (!key.is_for_jobs) {
      statuses.push_back({key.kind, key.ns, watch.health, watch.confirmed});
    } else if (WatchStatus& pods = statuses.back(); watch.health != Health::live) {
      pods.confirmed = pods.health == Health::live ? watch.confirmed : std::min(pods.confirmed, watch.confirmed);
      pods.health = std::max(pods.health, watch.health);
    }
  }
  return statuses;
}

bool Feed::are_all(Kind kind, Health health) const {
  return std::all_of(watches_.begin(), watches_.end(),
                     [&](const auto& entry) { return entry.first.kind != kind || entry.second.health == health; });
}

void Feed::reconsider_pods() {
  const bool pods_live = are_all(Kind::pod, Health::live);
  // If the EndpointSlice watch is down too, switching gains nothing, and the answers stay frozen.
  const bool should_switch = uses_pods_ ? !pods_live && are_all(Kind::endpoint_slice, Health::live) : pods_live;
  if (!should_switch) return pod_switch_.reset();
  if (uses_pods_ && are_all(Kind::pod, Health::forbidden)) return use_pods(false);
  if (!pod_switch_)
    pod_switch_ =
        scheduler_.after(uses_pods_ ? pod_watch_grace_period : pod_catch_up_time, [this] { use_pods(!uses_pods_); });
}

void Feed::use_pods(bool use) {
  pod_switch_.reset();
  uses_pods_ = use;
  publishers_.call(&Publisher::trust_pods, use);
  if (use) {
    log_.info("the names of pods follow the Pod watch again");
  } else {
    log_.warning("Pods cannot be watched, so the names of pods follow EndpointSlices, which lag");
  }
  on_batch_end();
  update_freshness();
}

void Feed::update_freshness() {
  WallTime as_of = WallTime::max();
  bool listed = true;
  for (const auto& [key, watch] : watches_) {
    if (!is_needed(key.kind)) continue;
    listed &= watch.listed;
    if (watch.health != Health::live) as_of = std::min(as_of, watch.confirmed);
  }
  as_of_ = as_of;
  publishers_.call(&Publisher::set_current_as_of, as_of);

  if (synced_) return after_publishing_();  // Some replies depend on whether the watches are live.
  if (!listed) return;
  publishers_.call(&Publisher::publish, scheduler_.wall_time());
  synced_ = true;
  log_.info("synced: {} names of Services and endpoints", publishers_.fullest().catalog().name_count());
  publish();
}

std::optional<WallTime> Feed::current_as_of() const {
  const WallTime as_of = as_of_;
  return as_of == WallTime::max() ? std::nullopt : std::optional(as_of);
}

}  // namespace rollcall::cluster
