#include "dns/cache/shards.hpp"

namespace rollcall::dns {

CacheShards::Shard::Shard(const CacheOptions& options, std::optional<Duration> stale_for)
    : successes((options.success.capacity + shard_count - 1) / shard_count, stale_for),
      denials((options.denial.capacity + shard_count - 1) / shard_count, stale_for) {}

CacheShards::CacheShards(const CacheOptions& options, std::optional<Duration> stale_for,
                         std::shared_ptr<std::vector<CacheCounters>> counters_by_worker)
    : counters_by_worker_(std::move(counters_by_worker)) {
  for (size_t i = 0; i < shard_count; ++i) shards_.emplace_back(options, stale_for);
}

CacheShards::Hit CacheShards::find(const CacheKey& key) {
  Shard& shard = shard_for(key);
  Hit hit{std::unique_lock(shard.mutex)};
  hit.entry = shard.successes.find(key);
  hit.is_success = hit.entry != nullptr;
  if (!hit.is_success) hit.entry = shard.denials.find(key);
  return hit;
}

std::string_view CacheShards::take(Hit& hit, bool is_stale, Exchange& exchange) {
  const Request& request = exchange.request;
  if (!request.lookups.is_retracing() && !request.is_refresh) {
    CacheCounters& counted = counters(exchange);
    (hit.is_success ? counted.success : counted.denial).hits.add();
    if (is_stale) counted.served_stale.add();
  }
  hit.entry->note_served(request.client_for_bookkeeping().address, request.now);
  const std::string_view message = exchange.reply.keep({hit.entry->message});
  hit = {};
  return message;
}

void CacheShards::store(const CacheKey& key, CacheStore::Entry entry, bool is_success, const Exchange& exchange) {
  entry.owner = exchange.request.client_for_bookkeeping().address;
  Shard& shard = shard_for(key);
  const std::lock_guard lock(shard.mutex);
  for (CacheStore* side : {&shard.successes, &shard.denials}) {
    const CacheStore::Entry* old = side->find(key);
    if (old == nullptr) continue;
    entry.hits = old->hits;
    entry.last_hit = old->last_hit;
    entry.next_owner = old->owner != entry.owner ? old->owner : old->next_owner;
    side->erase(key);
  }
  const size_t evicted = (is_success ? shard.successes : shard.denials).insert(key, entry);
  (is_success ? counters(exchange).success : counters(exchange).denial).evictions.add(evicted);
}

void CacheShards::erase(const CacheKey& key) {
  Shard& shard = shard_for(key);
  const std::lock_guard lock(shard.mutex);
  shard.successes.erase(key);
  shard.denials.erase(key);
}

CacheShards::Size CacheShards::size() {
  Size size;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    size.successes += shard.successes.size();
    size.denials += shard.denials.size();
  }
  return size;
}

}  // namespace rollcall::dns
