#pragma once

#include <mutex>

#include "base/counter.hpp"
#include "dns/cache/store.hpp"
#include "dns/pipeline/exchange.hpp"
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
  /// How long past its TTL an entry may be served, with a TTL of 0.
  Duration stale_for = {};
  /// Serve it only if the upstreams fail, instead of at once.
  bool verify_stale = false;
  bool keep_ttl = false;
};

/// Written under the cache's lock.
struct CacheCounters {
  struct Side {
    Counter hits;
    Counter evictions;
    Counter entries;
  };
  Side success;
  Side denial;
  Counter misses;
  Counter prefetches;
  Counter served_stale;
};

/// Forwarded replies, shared by all workers. Only queries that are bound for an upstream get this far, so cluster
/// queries never meet its lock.
class Cache {
 public:
  enum class Accept { fresh, fresh_or_stale };

  Cache(CacheOptions options, std::shared_ptr<CacheCounters> counters);

  const CacheOptions& options() const { return options_; }
  /// Fills in the reply if it can, and may ask for a refresh.
  bool answer(const Question& question, Exchange& exchange, Accept accept);
  /// Gives the upstream's reply in `exchange` the TTL that it will be cached for, and stores it if it may be.
  void learn(const Question& question, Exchange& exchange);

 private:
  struct Side {
    const CacheOptions::Limits& limits;
    CacheCounters::Side& counters;
    CacheStore store{limits.capacity};
  };

  bool wants_refresh(CacheStore::Entry& entry, Instant now) const;
  void store(Side& side, CacheStore::Entry entry, bool is_failure);

  const CacheOptions options_;
  std::shared_ptr<CacheCounters> counters_;
  std::mutex mutex_;
  Side success_{options_.success, counters_->success};
  Side denial_{options_.denial, counters_->denial};
};

}  // namespace rollcall::dns
