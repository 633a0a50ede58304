#include "dns/cache/cache.hpp"

#include <algorithm>
#include <utility>

#include "dns/wire/bytes.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

/// No upstream lookup takes longer than this.
constexpr Duration refresh_time = 5s;

CacheKey key_of(const Question& question, const Exchange& exchange) {
  std::array<char, 6> fields{};
  store16(fields.data(), static_cast<uint16_t>(question.type));
  store16(&fields[2], static_cast<uint16_t>(question.klass));
  fields[4] = exchange.query.dnssec_ok() ? 1 : 0;
  fields[5] = exchange.query.has(flag::checking_disabled) ? 1 : 0;
  return CacheKey(exchange.reply.keep(
      {question.name.wire(), {fields.data(), fields.size()}, exchange.request.upstream_options.wire()}));
}

void set_ttls(Reply& reply, uint32_t ttl) {
  for (auto* section : reply.sections()) {
    for (Record& record : *section) record.ttl = ttl;
  }
}

/// Empty if it does not fit in a message. The result lasts as long as the reply.
std::string_view to_wire(const Question& question, Reply& reply) {
  const std::string packet =
      make_query(0, flag::authentic_data, question, reply.extended_error ? std::optional(Edns()) : std::nullopt);
  const std::span<char> room = reply.allocate(max_message_size);
  const Encoded encoded = encode_reply(Query(packet), reply, Transport::tcp, room);
  return {room.data(), encoded.incomplete ? 0 : encoded.size};
}

bool holds_failure(const CacheStore::Entry& entry) {
  return Rcode{static_cast<uint16_t>(load16(&entry.message[2]) & flag::rcode)} == Rcode::server_failure;
}

}  // namespace

struct Cache::Hit : CacheShards::Hit {
  bool is_stale = false;
};

Cache::Hit Cache::find(const Question& question, Exchange& exchange) {
  const Request& request = exchange.request;
  Hit hit{shards_.find(key_of(question, exchange))};
  if (hit.entry == nullptr) return hit;
  const Duration overdue = request.now - hit.entry->stored - 1s * hit.entry->ttl;
  hit.is_stale = overdue >= 0s;
  const bool is_too_stale = hit.is_stale && (overdue >= options_.stale_for || holds_failure(*hit.entry));
  if (is_too_stale || hit.entry->stored < request.oldest_cached_answer) hit.entry = nullptr;
  return hit;
}

void Cache::serve(Hit& hit, const Question& question, Exchange& exchange) {
  const Request& request = exchange.request;
  uint32_t ttl = hit.entry->ttl;
  if (hit.is_stale && (options_.stale_ttl > 0 || !options_.keep_ttl)) {
    ttl = options_.stale_ttl;
  } else if (!options_.keep_ttl) {
    ttl -= static_cast<uint32_t>(whole_seconds(std::max(request.now - hit.entry->stored, Duration())));
  }
  Reply& reply = exchange.reply;
  const std::string_view message = shards_.take(hit, hit.is_stale, exchange);

  reply.discard();
  read_response(message, question, reply);
  reply.authoritative = (load16(&message[2]) & flag::authoritative) != 0;
  set_ttls(reply, ttl);
  reply.source = cache_source_name;
  reply.is_stale = hit.is_stale;
  request.limit_age(hit.is_stale ? 0 : ttl);
}

bool Cache::answer(const Question& question, Exchange& exchange) {
  Request& request = exchange.request;
  Hit hit = find(question, exchange);
  if (hit.entry == nullptr) return false;
  if (hit.is_stale && options_.verify_stale && request.now >= hit.entry->recheck_at) {
    request.lookup_timeout = options_.verify_timeout;
    return false;
  }
  if (!request.lookups.is_retracing() && wants_refresh(*hit.entry, request.now)) {
    request.wants_refresh = true;
    shards_.counters(exchange).prefetches.add();
  }
  serve(hit, question, exchange);
  return true;
}

bool Cache::fall_back(const Question& question, Exchange& exchange) {
  const bool has_failed = is_error(exchange.reply.rcode);
  if (!has_failed && !(options_.prefer_positive && is_denial(exchange.reply))) return false;
  Hit hit = find(question, exchange);
  if (hit.entry == nullptr || holds_failure(*hit.entry) || !(has_failed || hit.is_success)) return false;
  if (hit.is_stale) hit.entry->recheck_at = exchange.request.now + options_.failure_recheck;
  serve(hit, question, exchange);
  return true;
}

bool Cache::wants_refresh(CacheStore::Entry& entry, Instant now) const {
  const CacheOptions::Prefetch& prefetch = options_.prefetch;
  entry.hits = now - std::exchange(entry.last_hit, now) <= prefetch.gap ? entry.hits + 1 : 1;
  const Duration left = entry.stored + 1s * entry.ttl - now;
  const bool popular = prefetch.hits > 0 && entry.hits >= prefetch.hits;
  const bool due = left <= 0s ? !options_.verify_stale
                              : popular && left <= 1s * ((uint64_t{entry.ttl} * prefetch.percent + 99) / 100);
  if (!due || now < std::max(entry.refreshing_until, entry.recheck_at)) return false;
  entry.refreshing_until = now + refresh_time;
  return true;
}

void Cache::learn(const Question& question, Exchange& exchange) {
  Reply& reply = exchange.reply;
  // Only an upstream's own SERVFAIL is cached. Our timeouts and refusals end as soon as their cause does.
  const bool is_failure = reply.rcode == Rcode::server_failure && reply.failure.empty();
  const bool is_answer = !is_error(reply.rcode);
  const bool is_success = !is_failure && !is_denial(reply);
  const CacheOptions::Limits& limits = is_success ? options_.success : options_.denial;

  uint32_t ttl = is_failure ? options_.failure_ttl : 0;
  if (const auto lifetime = lifetime_of(reply, question.type)) {
    ttl = std::min(std::max(*lifetime, limits.min_ttl), limits.max_ttl);
    set_ttls(reply, ttl);
  }
  // `disable` also keeps a subscribed node cache from storing a forwarded answer.
  if (const Validity* validity = exchange.request.arrival.validity;
      validity != nullptr && validity->max_age && limits.disabled.contains(question.name))
    exchange.request.limit_age(0);
  if (exchange.request.lookups.is_retracing()) return;
  if (!exchange.request.is_refresh) shards_.counters(exchange).misses.add();

  const bool storable = ttl > 0 && !reply.truncated && !limits.disabled.contains(question.name) &&
                        !(has_signatures(reply) && has_expired_signature(reply, exchange.worker.scheduler.wall_time()));
  const CacheKey key = key_of(question, exchange);
  if (const std::string_view message = storable ? to_wire(question, reply) : ""; !message.empty()) {
    shards_.store(key, {message, exchange.request.now, ttl}, is_success, exchange);
  } else if (is_answer) {
    // An answer that cannot be stored still outdates the one before it.
    shards_.erase(key);
  }
}

}  // namespace rollcall::dns
