#pragma once

#include "dns/subscription/protocol/messages.hpp"

namespace rollcall::dns {

/// What makes a replica a good one to subscribe to, most important first. So the greater of two is the better.
struct ReplicaRank {
  bool has_data = true;
  bool accepts_secret = true;
  bool is_current = true;
  bool is_staying = true;

  /// A node cache with no secret has none to be refused. A replica that does not report its freshness is assumed to
  /// be current.
  static ReplicaRank of(const dso::Status& status, bool has_secret);

  bool is_perfect() const { return *this == ReplicaRank(); }
  friend auto operator<=>(const ReplicaRank&, const ReplicaRank&) = default;
};

/// Whether a node cache should leave its `present` replica for a `candidate`. Load counts only between perfect
/// replicas, and only if the difference is a quarter plus `load_margin` subscribers, since after a move every name must
/// be fetched again.
bool should_move(const dso::Status& present, const dso::Status& candidate, bool has_secret, uint32_t load_margin);

}  // namespace rollcall::dns
