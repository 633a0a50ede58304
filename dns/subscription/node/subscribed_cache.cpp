#include "dns/subscription/node/subscribed_cache.hpp"

#include "dns/wire/reader.hpp"
#include "dns/wire/response.hpp"
#include "dns/wire/shuffle.hpp"

namespace rollcall::dns {
namespace {

constexpr Duration longest_stale = 24h;
/// For a reply with no records, such as a refusal.
constexpr uint32_t ttl_without_records = 1;

/// Cookies and padding change no reply. Any other option may, as NSID does.
bool has_significant_options(const Query& query) {
  constexpr uint16_t cookie = 10;
  constexpr uint16_t padding = 12;
  for (Reader reader(query.edns() ? query.edns()->options : ""); reader.ok() && !reader.at_end();
       reader.bytes(reader.u16())) {
    if (const uint16_t code = reader.u16(); code != cookie && code != padding) return true;
  }
  return false;
}

void age_records(Reply& reply, uint32_t seconds) {
  for (auto* section : reply.sections()) {
    for (Record& record : *section) record.ttl -= std::min(record.ttl, seconds);
  }
}

}  // namespace

SubscribedCache::SubscribedCache(CacheOptions options, std::shared_ptr<std::vector<CacheCounters>> counters_by_worker)
    : options_(std::move(options)), counters_by_worker_(std::move(counters_by_worker)) {
  for (size_t i = 0; i < shard_count; ++i) shards_.emplace_back(options_);
}

std::optional<SubscribedCache::Keys> SubscribedCache::keys_of(const Question& question, Exchange& exchange) const {
  const Query& query = exchange.query;
  if (!options_.zones.contains(question.name) || query.is_signed() || has_significant_options(query) ||
      !exchange.request.upstream_options.wire().empty())
    return std::nullopt;
  constexpr uint16_t significant_flags = flag::recursion_desired | flag::authentic_data | flag::checking_disabled;
  std::array<char, 7> fields{};
  store16(fields.data(), static_cast<uint16_t>(question.type));
  store16(&fields[2], static_cast<uint16_t>(question.klass));
  store16(&fields[4], query.flags() & significant_flags);
  fields[6] = static_cast<char>((query.edns() ? 1 : 0) + (query.dnssec_ok() ? 2 : 0));
  const std::string_view client = exchange.request.arrival.client.address.bytes();
  const std::string_view own = exchange.reply.keep({question.name.wire(), {fields.data(), fields.size()}, client});
  return Keys{CacheKey(own.substr(0, own.size() - client.size())), own};
}

SubscribedCache::Found SubscribedCache::answer(const Question& question, Exchange& exchange,
                                               const Subscription& subscription, bool takes_stale) {
  const auto keys = keys_of(question, exchange);
  if (!keys) return Found::nothing;
  Shard& shard = shard_for(*keys);
  std::unique_lock lock(shard.mutex);
  CacheStore::Entry* entry = shard.find(keys->shared);
  if (entry == nullptr) entry = shard.find(CacheKey(keys->own));
  if (entry == nullptr) return Found::nothing;

  std::string_view message = entry->message;
  const Validity validity = dso::AnswerHead::take(message).value().validity;
  const Instant confirmed_at = subscription.confirmed_at();
  const bool holds = subscription.holds(entry->sequence, {validity.tags.data(), validity.tags.size()});
  // The TTL stands still while the server would tell us of a change. It cannot for a part that was forwarded.
  const Instant known_at = validity.max_age ? entry->stored : std::max(entry->stored, confirmed_at);
  const Duration age = std::max<Duration>(exchange.request.now - known_at, 0s);
  if (age > longest_stale) return Found::nothing;
  const bool is_trusted = holds && age < 1s * entry->ttl;
  if (!is_trusted && (validity.is_private || subscription.predates_isolation(entry->sequence))) return Found::nothing;
  if (!is_trusted && !takes_stale) return Found::stale;
  entry->note_served(exchange.request.arrival.client.address, exchange.request.now);

  Reply& reply = exchange.reply;
  message = reply.keep({message});
  lock.unlock();
  reply.discard();
  read_response_verbatim(message, question, reply);
  if (age >= 1s || !is_trusted) age_records(reply, is_trusted ? static_cast<uint32_t>(whole_seconds(age)) : UINT32_MAX);
  if (validity.is_shuffled) shuffle_records(reply.answer, exchange.worker.random);
  reply.source = Cache::source_name;

  if (!exchange.request.lookups.is_retracing()) {
    CacheCounters& counters = (*counters_by_worker_)[exchange.worker.index];
    (is_denial(reply) ? counters.denial : counters.success).hits.add();
    if (!is_trusted) counters.served_stale.add();
  }
  return is_trusted ? Found::trusted : Found::stale;
}

void SubscribedCache::learn(const Question& question, Exchange& exchange, const UpstreamResult& result) {
  const auto keys = keys_of(question, exchange);
  if (!keys || exchange.request.lookups.is_retracing()) return;
  CacheCounters& counters = (*counters_by_worker_)[exchange.worker.index];
  counters.misses.add();

  const Reply& reply = exchange.reply;
  const RelayedAnswer& relayed = *result.relayed;
  const Validity& validity = relayed.head.validity;
  // A failure that may pass must not displace the answer that is kept for an outage.
  if (reply.rcode == Rcode::server_failure || (is_error(reply.rcode) && validity.max_age)) return;

  Shard& shard = shard_for(*keys);
  const std::lock_guard lock(shard.mutex);
  for (CacheStore* store : {&shard.successes, &shard.denials}) {
    store->erase(keys->shared);
    store->erase(CacheKey(keys->own));
  }
  const bool is_denied = is_denial(reply);
  const bool is_disabled = (is_denied ? options_.denial : options_.success).disabled.contains(question.name);
  if (!relayed.head.has_reply || validity.scope == Validity::Scope::this_query || is_disabled) return;

  const uint32_t least = least_ttl(reply);
  const uint32_t ttl =
      std::min(least == UINT32_MAX ? ttl_without_records : least, validity.max_age.value_or(UINT32_MAX));
  const size_t evicted =
      (is_denied ? shard.denials : shard.successes)
          .insert({.key = std::string(validity.scope == Validity::Scope::everyone ? keys->shared.bytes : keys->own),
                   .message = relayed.head.to_wire() + result.message,
                   .stored = relayed.asked_at,
                   .ttl = ttl,
                   .sequence = relayed.sequence,
                   .owner = exchange.request.arrival.client.address});
  (is_denied ? counters.denial : counters.success).evictions.add(evicted);
}

Cache::Size SubscribedCache::size() {
  Cache::Size size;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    size.successes += shard.successes.size();
    size.denials += shard.denials.size();
  }
  return size;
}

}  // namespace rollcall::dns
