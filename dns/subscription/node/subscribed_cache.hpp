#pragma once

#include "dns/cache/cache_options.hpp"
#include "dns/cache/shards.hpp"
#include "dns/subscription/node/query_queue.hpp"

namespace rollcall::dns {

/// The replies that a node cache has received over its subscription, shared by all workers.
///
/// An entry is fresh until it is invalidated, but never for longer than its TTL after the replica was last heard from.
/// After that it may be served stale (RFC 8767), unless it is known to be wrong.
class SubscribedCache {
 public:
  /// Which expired entries the caller wants served.
  enum class Stale {
    none,
    /// Those that a replica made from its own data, with no part that it forwarded.
    authoritative,
    all,
  };
  enum class Found { nothing, unserved_stale_entry, served };

  /// Of `options`, the zones, the capacities and `disable` apply.
  SubscribedCache(CacheOptions options, std::shared_ptr<std::vector<CacheCounters>> counters_by_worker);

  /// Whether a reply to this query could be stored.
  bool is_cacheable(const Question& question, const Exchange& exchange) const;

  // The next two need is_cacheable().

  Found answer(const Question& question, Exchange& exchange, const InvalidationLog& invalidations, Stale stale);
  /// `result` came from a replica, and the exchange's reply has been read from it.
  void learn(const Question& question, Exchange& exchange, const UpstreamResult& result);

  CacheShards::Size size() { return shards_.size(); }

 private:
  Found answer_from(const CacheKey& key, const Question& question, Exchange& exchange,
                    const InvalidationLog& invalidations, Stale stale);

  const CacheOptions options_;
  CacheShards shards_;
};

}  // namespace rollcall::dns
