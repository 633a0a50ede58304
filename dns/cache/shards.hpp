#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "base/metrics/counter.hpp"
#include "dns/cache/cache_options.hpp"
#include "dns/cache/store.hpp"
#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// The value of Reply::source for an answer from a cache.
constexpr std::string_view cache_source_name = "cache";

/// One worker's counts.
struct alignas(64) CacheCounters {
  struct Side {
    Counter hits;
    Counter evictions;
  };
  Side success;
  Side denial;
  Counter misses;
  Counter prefetches;
  Counter served_stale;
};

/// The entries and counters of a cache that all workers share. Keys are spread over shards that have a lock each, so
/// workers rarely wait for one another. Negative answers are stored apart, so that a flood of missing names does not
/// evict the others.
class CacheShards {
 public:
  struct Size {
    size_t successes = 0;
    size_t denials = 0;
  };
  /// The result of a search. It keeps the entry's shard locked.
  struct Hit {
    std::unique_lock<std::mutex> lock;
    /// Null for a miss.
    CacheStore::Entry* entry = nullptr;
    bool is_success = false;
  };

  /// See CacheStore for `stale_for`.
  CacheShards(const CacheOptions& options, std::optional<Duration> stale_for,
              std::shared_ptr<std::vector<CacheCounters>> counters_by_worker);

  Hit find(const CacheKey& key);
  /// Counts the hit, and unlocks it. Returns a copy of the entry's message that lasts as long as the reply.
  std::string_view take(Hit& hit, bool is_stale, Exchange& exchange);
  /// Replaces any entry with the same key, whose popularity the new one inherits.
  void store(const CacheKey& key, CacheStore::Entry entry, bool is_success, const Exchange& exchange);
  void erase(const CacheKey& key);

  CacheCounters& counters(const Exchange& exchange) { return (*counters_by_worker_)[exchange.worker.index]; }
  Size size();

 private:
  static constexpr size_t shard_count = 16;
  struct alignas(64) Shard {
    Shard(const CacheOptions& options, std::optional<Duration> stale_for);

    std::mutex mutex;
    CacheStore successes;
    CacheStore denials;
  };

  Shard& shard_for(const CacheKey& key) { return shards_[key.hash % shard_count]; }

  std::shared_ptr<std::vector<CacheCounters>> counters_by_worker_;
  std::deque<Shard> shards_;
};

}  // namespace rollcall::dns
