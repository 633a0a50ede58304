#include "tools/cluster/feed.hpp"

#include <algorithm>

namespace rollcall::cluster {

using watch::Kind;

Feed::Feed(const Settings& settings, watch::Source& source, zones::Publisher& publisher, Scheduler& scheduler, Log log)
    : publisher_(publisher), scheduler_(scheduler), log_(std::move(log)) {
  const auto subscribe = [&](const watch::Subscription& subscription) {
    watches_[{subscription.kind, subscription.space}].handle = source.watch(subscription, *this);
  };
  subscribe({Kind::namespace_object, "", settings.namespace_labels});
  subscribe({Kind::service, "", settings.labels});
  if (settings.watch_slices) subscribe({Kind::endpoint_slice, "", settings.labels});
  if (settings.watch_all_pods) subscribe({Kind::pod, "", settings.labels});
}

void Feed::on_change(watch::Change change) {
  publisher_.apply(std::move(change));
}

void Feed::on_batch_end() {
  if (synced_) publisher_.publish(scheduler_.wall_time());
}

void Feed::on_health(const watch::Subscription& subscription, watch::Health health) {
  watches_.at({subscription.kind, subscription.space}).listed |= health == watch::Health::live;
  if (synced_ || !std::all_of(watches_.begin(), watches_.end(), [](const auto& entry) { return entry.second.listed; }))
    return;
  publisher_.publish(scheduler_.wall_time());
  synced_ = true;
  log_.info("synced: {} names of Services and endpoints", publisher_.catalog().name_count());
}

}  // namespace rollcall::cluster
