#include "dns/subscription/node/replica_ranking.hpp"

#include <cstdlib>

namespace rollcall::dns {
namespace {

/// A quiet watch is confirmed only about every 30 s, so two replicas that lose the API server together report ages
/// that differ by that much.
constexpr int64_t insignificant_age_seconds = 40;

}  // namespace

ReplicaRank ReplicaRank::of(const dso::Status& status, bool has_secret) {
  const dso::Freshness freshness = status.freshness.value_or(dso::Freshness());
  return {freshness.has_data, status.is_authenticated || !has_secret, freshness.age_seconds == 0, !status.is_stopping};
}

bool should_move(const dso::Status& present, const dso::Status& candidate, bool has_secret, uint32_t load_margin) {
  const ReplicaRank ours = ReplicaRank::of(present, has_secret);
  const ReplicaRank theirs = ReplicaRank::of(candidate, has_secret);
  // For all that we know, such a candidate has no data.
  if (!candidate.freshness && present.freshness && ours.has_data) return false;

  const bool are_both_behind = ours.has_data && theirs.has_data && !ours.is_current && !theirs.is_current;
  if (are_both_behind && ours.accepts_secret == theirs.accepts_secret) {
    const int64_t gain = int64_t{present.freshness->age_seconds} - candidate.freshness->age_seconds;
    if (std::abs(gain) > insignificant_age_seconds) return gain > 0;
  }
  if (ours != theirs) return theirs > ours;
  return ours.is_perfect() && uint64_t{candidate.subscribers} * 5 / 4 + load_margin < present.subscribers;
}

}  // namespace rollcall::dns
