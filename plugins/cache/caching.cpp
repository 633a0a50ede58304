#include "plugins/cache/caching.hpp"

#include "dns/wire/response.hpp"

namespace rollcall::dns {

Outcome TtlCap::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  if (outcome != Outcome::answered || exchange.reply.is_stale || !zones_.contains(question.name)) return outcome;
  const uint32_t cap = is_denial(exchange.reply) ? denial_ : success_;
  for (auto* section : exchange.reply.sections()) {
    for (Record& record : *section) record.ttl = std::min(record.ttl, cap);
  }
  return outcome;
}

Outcome CacheLookup::serve(const Question& question, Exchange& exchange) const {
  if (!cache_->options().zones.contains(question.name)) return pass_on(question, exchange);
  // A query that waited for an upstream takes that reply, even if another worker has stored one meanwhile.
  const bool has_waited = exchange.request.lookups.has_asked(question);
  if (!exchange.request.is_refresh && !has_waited && cache_->answer(question, exchange)) return Outcome::answered;

  const Outcome outcome = pass_on(question, exchange);
  if (outcome != Outcome::answered) return outcome;
  if (!exchange.reply.source.empty() && !cache_->fall_back(question, exchange)) cache_->learn(question, exchange);
  return outcome;
}

}  // namespace rollcall::dns
