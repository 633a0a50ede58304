#include "embedded/controllers/replica_tally.hpp"

namespace rollcall::embedded {

ReplicaTally::Criteria::Criteria(const Unstructured& set)
    : uid(set.uid),
      selector(set.root()["spec"]["selector"].selector()),
      template_labels(set.root()["spec"]["template"]["metadata"]["labels"].labels()),
      min_ready(1s * set.root()["spec"]["minReadySeconds"].count()) {}

ReplicaTally::ReplicaTally(const Ref& ref, const ObjectCache& cache, WallTime now)
    : criteria_(*cache.unstructured(ref)), now_(now) {
  const std::vector<Key> owned = cache.owned(Kind::pod, ref.key.ns, criteria_.uid);
  changed_.insert(owned.begin(), owned.end());
}

bool ReplicaTally::is_valid_for(const Unstructured& set, WallTime now) const {
  // A clock that is set back can make a pod unavailable again.
  return now >= now_ && Criteria(set) == criteria_;
}

void ReplicaTally::mark_changed(const Key& key) {
  changed_.insert(key);
  const auto entry = counted_.extract(key);
  if (!entry) return;
  const Counted& pod = entry.mapped();
  deletion_order_.erase({pod.rank, key});
  if (pod.is_fully_labelled) --fully_labelled_;
  if (pod.is_ready) --ready_;
  if (!pod.available_from) return;
  --available_or_due_;
  due_.erase({*pod.available_from, key});
}

std::vector<Key> ReplicaTally::changed_pods(const ObjectCache& cache) {
  std::erase_if(changed_, [&](const Key& key) {
    const Pod* pod = cache.pod(key);
    return pod == nullptr || !pod->is_controlled_by(criteria_.uid);
  });
  return {changed_.begin(), changed_.end()};
}

void ReplicaTally::count_pod(const Key& key, const Pod& pod) {
  changed_.erase(key);
  // A terminating pod no longer counts, so its replacement overlaps with it.
  if (pod.deletion || pod.has_finished()) return;

  Counted counted{deletion_rank(pod), pod.labels.include(criteria_.template_labels), pod.ready, std::nullopt};
  if (pod.ready && criteria_.min_ready == 0s) {
    counted.available_from = WallTime::min();
  } else if (pod.ready && pod.readiness_changed) {
    counted.available_from = *pod.readiness_changed + criteria_.min_ready;
  }
  deletion_order_.emplace(counted.rank, key);
  if (counted.is_fully_labelled) ++fully_labelled_;
  if (counted.is_ready) ++ready_;
  if (counted.available_from) {
    ++available_or_due_;
    due_.emplace(*counted.available_from, key);
  }
  counted_.emplace(key, std::move(counted));
}

std::optional<WallTime> ReplicaTally::advance_to(WallTime now) {
  now_ = now;
  while (!due_.empty() && due_.begin()->first <= now) due_.erase(due_.begin());
  return due_.empty() ? std::nullopt : std::optional(due_.begin()->first);
}

std::vector<Key> ReplicaTally::first_to_delete(size_t most) const {
  std::vector<Key> keys;
  for (auto next = deletion_order_.begin(); next != deletion_order_.end() && keys.size() < most; ++next)
    keys.push_back(next->second);
  return keys;
}

/// The built-in controller's order of deletion, lowest first, without the criteria that need nodes or containers. Among
/// pods of about the same age the built-in controller picks any. This picks the newest, so that a rank does not change
/// with time.
ReplicaTally::Rank ReplicaTally::deletion_rank(const Pod& pod) {
  const int phase = pod.phase == Pod::Phase::pending ? 0 : pod.phase == Pod::Phase::unknown ? 1 : 2;
  const Duration ready_rank =
      pod.ready && pod.readiness_changed ? WallTime() - *pod.readiness_changed : Duration::min();
  return {phase, pod.ready, pod.deletion_cost, ready_rank, WallTime() - pod.created, pod.uid};
}

}  // namespace rollcall::embedded
