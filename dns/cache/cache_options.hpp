#pragma once

#include <optional>

#include "base/time.hpp"
#include "dns/wire/zone_list.hpp"

namespace rollcall::dns {

struct CacheOptions {
  struct Limits {
    size_t capacity = 9984;
    uint32_t max_ttl = 3600;
    uint32_t min_ttl = 5;
    ZoneList disabled = {};
  };
  struct Prefetch {
    /// An entry is popular after this many hits, each within `gap` of the last. 0 turns prefetching off.
    uint32_t hits = 0;
    Duration gap = 1min;
    /// A popular entry is refreshed when this much of its TTL is left.
    uint32_t percent = 10;
  };

  ZoneList zones = ZoneList::everything();
  Limits success = {};
  Limits denial = {.max_ttl = 1800};
  uint32_t failure_ttl = 5;
  Prefetch prefetch = {};
  /// How long past its TTL an entry may be served (RFC 8767), and the TTL that it then has.
  Duration stale_for = {};
  uint32_t stale_ttl = 0;
  /// Serve it only if the upstreams fail, instead of at once.
  bool verify_stale = false;
  /// If set, upstreams that take longer count as failing.
  std::optional<Duration> verify_timeout = {};
  /// After a failed refresh, the stale entry is served for this long without asking again.
  Duration failure_recheck = {};
  /// A stale positive answer is preferred to a fresh negative one.
  bool prefer_positive = false;
  bool keep_ttl = false;
};

}  // namespace rollcall::dns
