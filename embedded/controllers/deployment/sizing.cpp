#include <cmath>

#include "embedded/controllers/deployment/rollout.hpp"

namespace rollcall::embedded {
namespace {

using Set = Rollout::Set;

bool was_scaled(const Rollout& rollout) {
  return std::any_of(rollout.sets.begin(), rollout.sets.end(),
                     [&](const Set& set) { return set.replicas > 0 && set.desired_when_scaled != rollout.replicas; });
}

/// Scaling during a rollout is spread over the ReplicaSets in proportion to their sizes, so that it favours neither
/// version.
void scale_in_proportion(const Rollout& rollout, std::vector<Set*> active) {
  const int allowed = rollout.replicas > 0 ? rollout.replicas + rollout.max_surge : 0;
  int left = allowed - rollout.total(&Set::replicas);
  const bool growing = left > 0;
  // Larger ReplicaSets are scaled first. Among equal ones, the newer gains pods and the older loses them.
  if (growing) std::reverse(active.begin(), active.end());
  std::stable_sort(active.begin(), active.end(), [](const Set* a, const Set* b) { return a->replicas > b->replicas; });

  for (Set* set : active) {
    if (left == 0) break;
    const int before = set->max_when_scaled > 0 ? set->max_when_scaled : rollout.total(&Set::replicas);
    const int share =
        static_cast<int>(std::lround(static_cast<double>(set->replicas) * allowed / before)) - set->replicas;
    const int change = growing ? std::min(share, left) : std::max(share, left);
    set->wanted += change;
    left -= change;
  }
  active.front()->wanted = std::max(0, active.front()->wanted + left);
}

void scale_only(Rollout& rollout) {
  std::vector<Set*> active;
  Set* latest = nullptr;
  for (Set& set : rollout.sets) {
    if (set.replicas > 0) active.push_back(&set);
    if (latest == nullptr || !latest->is_new) latest = &set;
  }
  if (latest == nullptr) return;
  const bool saturated = latest->is_new && latest->replicas == rollout.replicas &&
                         latest->desired_when_scaled == rollout.replicas && latest->available == rollout.replicas;
  if (active.size() <= 1) {
    (active.empty() ? latest : active.front())->wanted = rollout.replicas;
  } else if (saturated) {
    for (Set* set : active) set->wanted = set->is_new ? rollout.replicas : 0;
  } else if (rollout.rolling) {
    scale_in_proportion(rollout, active);
  }
}

/// Terminating pods do not count against the surge, but pods that a ReplicaSet has yet to delete do.
int room_to_surge(const Rollout& rollout) {
  int pods = 0;
  for (const Set& set : rollout.sets) pods += std::max(set.replicas, set.current);
  return std::max(0, rollout.replicas + rollout.max_surge - pods);
}

void roll(Rollout& rollout, Set& fresh) {
  fresh.wanted = std::min(rollout.replicas, fresh.replicas + room_to_surge(rollout));
  if (fresh.wanted != fresh.replicas) return;

  // A ReplicaSet's status lags behind its spec, so it may count pods that are about to be deleted.
  const auto available = [](const Set& set) { return std::min(set.available, set.replicas); };
  const int floor = rollout.replicas - rollout.max_unavailable;
  int removable = rollout.total(&Set::replicas) - floor - (fresh.replicas - available(fresh));
  int spare = -floor;
  for (const Set& set : rollout.sets) spare += available(set);

  const auto shrink = [&](Set& set, int most) {
    const int count = set.is_new ? 0 : std::max(0, std::min({most, removable, set.wanted}));
    set.wanted -= count;
    removable -= count;
    return count;
  };
  // Unavailable pods are removed first, since that does not reduce availability.
  for (Set& set : rollout.sets) shrink(set, set.replicas - available(set));
  for (Set& set : rollout.sets) spare -= shrink(set, spare);
}

bool old_sets_remain(const Rollout& rollout) {
  return std::any_of(rollout.sets.begin(), rollout.sets.end(),
                     [](const Set& set) { return !set.is_new && (set.replicas > 0 || set.current > 0); });
}

}  // namespace

bool choose_sizes(Rollout& rollout, bool old_pods_remain) {
  if (rollout.paused || was_scaled(rollout)) {
    scale_only(rollout);
    return false;
  }
  for (Set& set : rollout.sets) {
    if (rollout.rolling && set.is_new) roll(rollout, set);
    if (!rollout.rolling && !set.is_new) set.wanted = 0;
    if (!rollout.rolling && set.is_new && !old_sets_remain(rollout) && !old_pods_remain) set.wanted = rollout.replicas;
  }
  return true;
}

std::optional<int> first_size(const Rollout& rollout, bool old_pods_remain) {
  if (rollout.rolling) return std::min(rollout.replicas, room_to_surge(rollout));
  return old_sets_remain(rollout) || old_pods_remain ? std::nullopt : std::optional(rollout.replicas);
}

}  // namespace rollcall::embedded
