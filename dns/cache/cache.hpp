#pragma once

#include <deque>
#include <mutex>

#include "base/metrics/counter.hpp"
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
  /// How long past its TTL an entry may be served (RFC 8767), and the TTL that it then has.
  Duration stale_for = {};
  uint32_t stale_ttl = 0;
  /// Serve it only if the upstreams fail, instead of at once.
  bool verify_stale = false;
  /// If set, upstreams that take longer count as failing.
  std::optional<Duration> verify_timeout = {};
  /// After a failed refresh, the stale entry is served for this long without asking again.
  Duration failure_recheck = {};
  /// A stale answer outranks a fresh denial.
  bool prefer_positive = false;
  bool keep_ttl = false;
};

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

/// Forwarded replies, shared by all workers. Keys are spread over shards that have a lock each, so workers rarely meet.
/// Only queries that are bound for an upstream get this far, so cluster queries take no lock.
class Cache {
 public:
  static constexpr std::string_view source_name = "cache";

  struct Size {
    size_t successes = 0;
    size_t denials = 0;
  };

  Cache(CacheOptions options, std::shared_ptr<std::vector<CacheCounters>> counters_by_worker);

  const CacheOptions& options() const { return options_; }
  /// Fills in the reply if it can, and may ask for a refresh.
  bool answer(const Question& question, Exchange& exchange);

  /// If the upstream's reply in `exchange` is worse than the entry that it would replace, answers from that instead.
  bool fall_back(const Question& question, Exchange& exchange);
  /// Gives the upstream's reply in `exchange` the TTL that it will be cached for, and stores it if it may be.
  void learn(const Question& question, Exchange& exchange);
  Size size();

 private:
  static constexpr size_t shard_count = 16;

  struct alignas(64) Shard {
    explicit Shard(const CacheOptions& options);

    std::mutex mutex;
    CacheStore successes;
    CacheStore denials;
  };

  Shard& shard_for(const CacheKey& key) { return shards_[key.hash % shard_count]; }
  bool wants_refresh(CacheStore::Entry& entry, Instant now) const;
  struct Hit;
  /// Finds an entry that may still be served, if only as stale.
  Hit find(const Question& question, Exchange& exchange);
  void serve(Hit& hit, const Question& question, Exchange& exchange);

  /// Removes what `entry` replaces, and has it take over the popularity.
  static void displace(Shard& shard, const CacheKey& key, CacheStore::Entry& entry);

  const CacheOptions options_;
  std::shared_ptr<std::vector<CacheCounters>> counters_by_worker_;
  std::deque<Shard> shards_;
};

}  // namespace rollcall::dns
