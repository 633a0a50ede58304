#include "dns/subscription/node/subscribed_cache.hpp"

#include "dns/wire/reader.hpp"
#include "dns/wire/response.hpp"
#include "dns/wire/shuffle.hpp"

namespace rollcall::dns {
namespace {

constexpr Duration longest_stale = 24h;
/// For a reply with no records, such as a refusal.
constexpr uint32_t ttl_without_records = 1;
/// A pod's address can pass to another tenant at any moment. So a tenant's own names are served only while the replica,
/// which would report that, keeps answering pings.
constexpr Duration longest_silence_for_private = 2s;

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

/// An entry is stored under the first key if it holds for every client, and otherwise under the second.
struct EntryKeys {
  CacheKey shared;
  std::string_view own;
};

EntryKeys entry_keys(const Question& question, Exchange& exchange) {
  constexpr uint16_t significant_flags = flag::recursion_desired | flag::authentic_data | flag::checking_disabled;
  const Query& query = exchange.query;
  std::array<char, 7> fields{};
  store16(fields.data(), static_cast<uint16_t>(question.type));
  store16(&fields[2], static_cast<uint16_t>(question.klass));
  store16(&fields[4], exchange.request.upstream_flags.applied_to(query.flags()) & significant_flags);
  fields[6] = static_cast<char>((query.edns() ? 1 : 0) + (query.dnssec_ok() ? 2 : 0));
  const std::string_view client = exchange.request.client_address().bytes();
  const std::string_view own = exchange.reply.keep({question.name.wire(), {fields.data(), fields.size()}, client});
  return {CacheKey(own.substr(0, own.size() - client.size())), own};
}

}  // namespace

SubscribedCache::SubscribedCache(CacheOptions options, std::shared_ptr<std::vector<CacheCounters>> counters_by_worker)
    : options_(std::move(options)), shards_(options_, std::nullopt, std::move(counters_by_worker)) {}

bool SubscribedCache::is_cacheable(const Question& question, const Exchange& exchange) const {
  return options_.zones.contains(question.name) && !exchange.query.is_signed() &&
         !has_significant_options(exchange.query) && exchange.request.upstream_options.wire().empty();
}

SubscribedCache::Found SubscribedCache::answer(const Question& question, Exchange& exchange,
                                               const InvalidationLog& invalidations, Stale stale) {
  const EntryKeys keys = entry_keys(question, exchange);
  const Found shared = answer_from(keys.shared, question, exchange, invalidations, stale);
  return shared != Found::nothing ? shared : answer_from(CacheKey(keys.own), question, exchange, invalidations, stale);
}

SubscribedCache::Found SubscribedCache::answer_from(const CacheKey& key, const Question& question, Exchange& exchange,
                                                    const InvalidationLog& invalidations, Stale stale) {
  CacheShards::Hit hit = shards_.find(key);
  if (hit.entry == nullptr) return Found::nothing;
  CacheStore::Entry& entry = *hit.entry;
  std::string_view message = entry.message;
  const Validity validity = dso::AnswerHead::take(message).value().validity;
  const size_t head_size = entry.message.size() - message.size();

  const Instant now = exchange.request.now;
  const Duration silence = now - std::max(entry.stored, invalidations.confirmed_at());
  // The log's table is too large for the CPU's cache, so an entry is checked only once between two invalidations.
  if (const uint64_t latest = invalidations.latest(); entry.valid_at_sequence != latest) {
    if (invalidations.was_invalidated(entry.sequence, {validity.tags.data(), validity.tags.size()}))
      return Found::nothing;
    entry.valid_at_sequence = latest;
  }
  // The TTL stands still while the replica would report a change. It cannot report one in a part that it forwarded.
  const Duration age = std::max<Duration>(validity.max_age ? now - entry.stored : silence, 0s);
  const bool is_fresh = invalidations.is_tracked(entry.sequence) && age < 1s * entry.ttl;
  if (validity.is_private && (!is_fresh || silence > longest_silence_for_private)) return Found::nothing;
  if (!is_fresh) {
    if (age > longest_stale || !invalidations.was_tracked_lately(entry.sequence, 1s * entry.ttl)) return Found::nothing;
    if (stale == Stale::none || (stale == Stale::authoritative && validity.max_age)) return Found::unserved_stale_entry;
  }

  message = shards_.take(hit, !is_fresh, exchange).substr(head_size);
  Reply& reply = exchange.reply;
  reply.discard();
  read_response_verbatim(message, question, reply);
  if (age >= 1s || !is_fresh) age_records(reply, is_fresh ? static_cast<uint32_t>(whole_seconds(age)) : UINT32_MAX);
  if (validity.is_shuffled) shuffle_records(reply.answer, exchange.worker.random);
  reply.is_ordered = true;
  reply.source = cache_source_name;
  return Found::served;
}

void SubscribedCache::learn(const Question& question, Exchange& exchange, const UpstreamResult& result) {
  if (exchange.request.lookups.is_retracing()) return;
  shards_.counters(exchange).misses.add();

  const Reply& reply = exchange.reply;
  const RelayedAnswer& relayed = *result.relayed;
  const Validity& validity = relayed.head.validity;
  // A failure that may be brief must not displace the answer that is kept for an outage.
  if (reply.rcode == Rcode::server_failure || (is_error(reply.rcode) && validity.max_age)) return;

  const EntryKeys keys = entry_keys(question, exchange);
  const bool is_shared = validity.scope == Validity::Scope::everyone;
  const CacheKey key = is_shared ? keys.shared : CacheKey(keys.own);
  shards_.erase(is_shared ? CacheKey(keys.own) : keys.shared);
  const bool is_success = !is_denial(reply);
  const bool is_disabled = (is_success ? options_.success : options_.denial).disabled.contains(question.name);
  if (!relayed.head.has_reply || validity.scope == Validity::Scope::this_query || is_disabled)
    return shards_.erase(key);

  const uint32_t least = least_ttl(reply);
  shards_.store(
      key,
      {.message = exchange.reply.keep({relayed.head.to_wire(), result.message}),
       .stored = relayed.asked_at,
       .ttl = std::min(least == UINT32_MAX ? ttl_without_records : least, validity.max_age.value_or(UINT32_MAX)),
       .sequence = relayed.sequence},
      is_success, exchange);
}

}  // namespace rollcall::dns
