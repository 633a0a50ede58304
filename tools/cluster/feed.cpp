#include "tools/cluster/feed.hpp"

#include <algorithm>

namespace rollcall::cluster {

using watch::Kind;

Feed::Feed(const Settings& settings, watch::Source& source, zones::Publisher& publisher, Scheduler& scheduler, Log log)
    : publisher_(publisher), scheduler_(scheduler), log_(std::move(log)), as_of_(scheduler.wall_time()) {
  const auto subscribe = [&](const watch::Subscription& subscription) {
    watches_[{subscription.kind, subscription.space}] = {.handle = source.watch(subscription, *this),
                                                         .confirmed = as_of_};
  };
  subscribe({Kind::namespace_object, "", settings.namespace_labels});
  subscribe({Kind::service, "", settings.labels});
  if (settings.watch_slices) subscribe({Kind::endpoint_slice, "", settings.labels});
  if (settings.watch_all_pods) subscribe({Kind::pod, "", settings.labels});
}

void Feed::on_change(watch::Change change) {
  if (synced_ && !batch_started_) batch_started_ = scheduler_.now();
  if (synced_) note_trigger(change);
  publisher_.apply(std::move(change));
}

void Feed::note_trigger(const watch::Change& change) {
  const auto* slice = std::get_if<watch::EndpointSlice>(&change.object);
  const auto* service =
      slice != nullptr && slice->triggered ? publisher_.find_service({change.ref.key.space, slice->service}) : nullptr;
  if (service != nullptr && service->type == watch::Service::Type::headless) {
    counters_.programming_delays.record(scheduler_.wall_time() - *slice->triggered);
  }
}

void Feed::on_batch_end() {
  if (!synced_) return;
  publisher_.publish(scheduler_.wall_time());
  if (const auto started = std::exchange(batch_started_, std::nullopt))
    counters_.update_delays.record(scheduler_.now() - *started);
}

void Feed::on_health(const watch::Subscription& subscription, watch::Health health) {
  Watch& changed = watches_.at({subscription.kind, subscription.space});
  changed.live = health == watch::Health::live;
  changed.listed |= changed.live;
  if (changed.live) changed.confirmed = scheduler_.wall_time();

  WallTime as_of = WallTime::max();
  for (const auto& [key, watch] : watches_) {
    if (!watch.live) as_of = std::min(as_of, watch.confirmed);
  }
  as_of_ = as_of;

  if (synced_ || !std::all_of(watches_.begin(), watches_.end(), [](const auto& entry) { return entry.second.listed; }))
    return;
  publisher_.publish(scheduler_.wall_time());
  synced_ = true;
  log_.info("synced: {} names of Services and endpoints", publisher_.catalog().name_count());
}

std::optional<WallTime> Feed::current_as_of() const {
  const WallTime as_of = as_of_;
  return as_of == WallTime::max() ? std::nullopt : std::optional(as_of);
}

}  // namespace rollcall::cluster
