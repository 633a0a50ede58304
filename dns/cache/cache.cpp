#include "dns/cache/cache.hpp"

#include <algorithm>
#include <utility>

#include "dns/wire/bytes.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

/// No upstream lookup takes longer than this.
constexpr Duration refresh_time = 5s;

std::string_view key_of(const Question& question, const Exchange& exchange) {
  std::array<char, 6> fields{};
  store16(fields.data(), static_cast<uint16_t>(question.type));
  store16(&fields[2], static_cast<uint16_t>(question.klass));
  fields[4] = exchange.query.dnssec_ok() ? 1 : 0;
  fields[5] = exchange.query.has(flag::checking_disabled) ? 1 : 0;
  return exchange.reply.keep(
      {question.name.wire(), {fields.data(), fields.size()}, exchange.request.upstream_options.wire()});
}

void set_ttls(Reply& reply, uint32_t ttl) {
  for (auto* section : reply.sections()) {
    for (Record& record : *section) record.ttl = ttl;
  }
}

/// Nothing for a denial that does not say how long it holds (RFC 2308 section 5).
std::optional<uint32_t> lifetime_of(Reply& reply) {
  uint32_t ttl = UINT32_MAX;
  bool has_soa = false;
  for (auto* section : reply.sections()) {
    for (const Record& record : *section) {
      ttl = std::min(ttl, record.ttl);
      if (section != &reply.authority || record.type != Type::soa) continue;
      has_soa = true;
      ttl = std::min(ttl, load32(&record.data[record.data.size() - 4]));
    }
  }
  return has_soa || !is_denial(reply) ? std::optional(ttl) : std::nullopt;
}

/// Empty if it does not fit in a message.
std::string to_wire(const Question& question, Reply& reply) {
  const std::string packet = make_query(0, flag::authentic_data, question, std::nullopt);
  const std::span<char> room = reply.allocate(max_message_size);
  const Encoded encoded = encode_reply(Query(packet), reply, Transport::tcp, room);
  return {room.data(), encoded.incomplete ? 0 : encoded.size};
}

bool holds_failure(const CacheStore::Entry& entry) {
  return Rcode{static_cast<uint16_t>(load16(&entry.message[2]) & flag::rcode)} == Rcode::server_failure;
}

}  // namespace

Cache::Cache(CacheOptions options, std::shared_ptr<CacheCounters> counters)
    : options_(std::move(options)), counters_(std::move(counters)) {}

bool Cache::answer(const Question& question, Exchange& exchange, Accept accept) {
  const std::string_view key = key_of(question, exchange);
  const Instant now = exchange.request.now;
  Reply& reply = exchange.reply;

  std::unique_lock lock(mutex_);
  Side* side = &success_;
  CacheStore::Entry* entry = side->store.find(key);
  if (entry == nullptr) entry = (side = &denial_)->store.find(key);
  if (entry == nullptr) return false;

  const Duration age = std::max(now - entry->stored, Duration());
  const bool stale = age >= 1s * entry->ttl;
  if (stale && (accept == Accept::fresh || age >= 1s * entry->ttl + options_.stale_for || holds_failure(*entry)))
    return false;
  if (wants_refresh(*entry, now)) {
    exchange.request.wants_refresh = true;
    counters_->prefetches.add();
  }
  side->counters.hits.add();
  if (stale) counters_->served_stale.add();
  const uint32_t ttl = stale ? 0 : entry->ttl - (options_.keep_ttl ? 0 : static_cast<uint32_t>(whole_seconds(age)));
  const std::string_view message = reply.keep({entry->message});
  lock.unlock();

  reply.discard();
  read_response(message, question, reply);
  set_ttls(reply, ttl);
  reply.source = "cache";
  return true;
}

bool Cache::wants_refresh(CacheStore::Entry& entry, Instant now) const {
  const CacheOptions::Prefetch& prefetch = options_.prefetch;
  entry.hits = now - std::exchange(entry.last_hit, now) <= prefetch.gap ? entry.hits + 1 : 1;
  const Duration left = entry.stored + 1s * entry.ttl - now;
  const bool popular = prefetch.hits > 0 && entry.hits >= prefetch.hits;
  const bool due = left <= 0s ? !options_.verify_stale
                              : popular && left <= 1s * ((uint64_t{entry.ttl} * prefetch.percent + 99) / 100);
  if (!due || now < entry.refreshing_until) return false;
  entry.refreshing_until = now + refresh_time;
  return true;
}

void Cache::learn(const Question& question, Exchange& exchange) {
  Reply& reply = exchange.reply;
  // Our own time-outs and refusals are not the upstream's word, and pass with their cause.
  const bool is_failure = reply.rcode == Rcode::server_failure && reply.failure.empty();
  const bool is_answer = reply.rcode == Rcode::no_error || reply.rcode == Rcode::name_error;
  Side& side = is_failure || is_denial(reply) ? denial_ : success_;

  uint32_t ttl = is_failure ? options_.failure_ttl : 0;
  if (const auto lifetime = is_answer ? lifetime_of(reply) : std::nullopt) {
    ttl = std::min(std::max(*lifetime, side.limits.min_ttl), side.limits.max_ttl);
    set_ttls(reply, ttl);
  }
  const bool storable = ttl > 0 && !side.limits.disabled.contains(question.name);
  CacheStore::Entry entry{std::string(key_of(question, exchange)), storable ? to_wire(question, reply) : "",
                          exchange.worker.scheduler.now(), ttl};

  const std::lock_guard lock(mutex_);
  if (!exchange.request.is_refresh) counters_->misses.add();
  // An answer that cannot be stored still outdates the one before it.
  if (is_answer || !entry.message.empty()) store(side, std::move(entry), is_failure);
}

void Cache::store(Side& side, CacheStore::Entry entry, bool is_failure) {
  for (Side* each : {&success_, &denial_}) {
    const CacheStore::Entry* old = each->store.find(entry.key);
    if (old == nullptr) continue;
    const bool still_useful = !holds_failure(*old) && entry.stored < old->stored + 1s * old->ttl + options_.stale_for;
    if (is_failure && still_useful) return;
    entry.hits = old->hits;
    entry.last_hit = old->last_hit;
    each->store.erase(entry.key);
  }
  if (!entry.message.empty()) side.counters.evictions.add(side.store.insert(std::move(entry)));
  for (const Side* each : {&success_, &denial_}) each->counters.entries.set(each->store.size());
}

}  // namespace rollcall::dns
