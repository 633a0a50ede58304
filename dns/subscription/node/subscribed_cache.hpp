#pragma once

#include "dns/cache/cache.hpp"
#include "dns/subscription/node/subscription.hpp"

namespace rollcall::dns {

/// The replies that a node has had over its subscription, shared by all workers. One is trusted until it is
/// invalidated, but never for longer than its TTL after the last answered ping. After that it stays, as a stale answer
/// (RFC 8767).
class SubscribedCache {
 public:
  enum class Found { nothing, stale, trusted };

  /// Of `options`, the zones, the capacities and `disable` apply.
  SubscribedCache(CacheOptions options, std::shared_ptr<std::vector<CacheCounters>> counters_by_worker);

  /// Fills in the reply from a trusted entry, and with `takes_stale` from any.
  Found answer(const Question& question, Exchange& exchange, const Subscription& subscription, bool takes_stale);

  /// `result` is relayed, and the exchange's reply has been read from it.
  void learn(const Question& question, Exchange& exchange, const UpstreamResult& result);

  Cache::Size size();

 private:
  static constexpr size_t shard_count = 16;

  struct alignas(64) Shard {
    explicit Shard(const CacheOptions& options)
        : successes(options.success.capacity / shard_count), denials(options.denial.capacity / shard_count) {}

    CacheStore::Entry* find(const CacheKey& key) {
      CacheStore::Entry* entry = successes.find(key);
      return entry != nullptr ? entry : denials.find(key);
    }

    std::mutex mutex;
    /// Apart, so that a flood of missing names does not evict the answers.
    CacheStore successes;
    CacheStore denials;
  };

  /// An entry is filed under the first if it holds for everyone, and otherwise under the second.
  struct Keys {
    CacheKey shared;
    std::string_view own;
  };

  /// Nothing for a query that must not be cached.
  std::optional<Keys> keys_of(const Question& question, Exchange& exchange) const;
  Shard& shard_for(const Keys& keys) { return shards_[keys.shared.hash % shard_count]; }

  const CacheOptions options_;
  std::shared_ptr<std::vector<CacheCounters>> counters_by_worker_;
  std::deque<Shard> shards_;
};

}  // namespace rollcall::dns
