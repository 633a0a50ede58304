#pragma once

#include "dns/cache/shards.hpp"

namespace rollcall::dns {

/// The cache of forwarded replies, shared by all workers. Only queries that are bound for an upstream reach it, so
/// queries for cluster names take none of its locks.
class Cache {
 public:
  Cache(CacheOptions options, std::shared_ptr<std::vector<CacheCounters>> counters_by_worker)
      : options_(std::move(options)), shards_(options_, options_.stale_for, std::move(counters_by_worker)) {}

  const CacheOptions& options() const { return options_; }

  /// Fills in the reply if it can, and may ask for a refresh.
  bool answer(const Question& question, Exchange& exchange);
  /// If the upstream's reply in `exchange` is worse than the entry that it would replace, answers from that entry.
  bool fall_back(const Question& question, Exchange& exchange);
  /// Gives the upstream's reply in `exchange` the TTL that it will be cached for, and stores it if it may be stored.
  void learn(const Question& question, Exchange& exchange);

  CacheShards::Size size() { return shards_.size(); }

 private:
  struct Hit;
  /// Finds an entry that may still be served, if only as stale.
  Hit find(const Question& question, Exchange& exchange);
  void serve(Hit& hit, const Question& question, Exchange& exchange);
  bool wants_refresh(CacheStore::Entry& entry, Instant now) const;

  const CacheOptions options_;
  CacheShards shards_;
};

}  // namespace rollcall::dns
