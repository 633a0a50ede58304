#include "plugins/forward/subscribed_forward.hpp"

#include <algorithm>

#include "dns/wire/bytes.hpp"
#include "dns/wire/response.hpp"
#include "dns/wire/tsig.hpp"

namespace rollcall::dns {
namespace {

using Found = SubscribedCache::Found;
using Stale = SubscribedCache::Stale;
using SubscriptionState = Subscription::State;

/// The stale answers to serve without asking the replica first.
Stale stale_answers_in(SubscriptionState state) {
  if (state == SubscriptionState::unreachable) return Stale::all;
  // Such a replica can forward. But for the cluster's names it fails, or falls through to an upstream that denies them.
  return state == SubscriptionState::unsynced ? Stale::authoritative : Stale::none;
}

/// The replica gets the client's own packet, unless this block has changed the query or checked its signature.
std::string packet_to_relay(const Question& question, const Exchange& exchange) {
  const Query& query = exchange.query;
  const Request& request = exchange.request;
  const uint16_t flags = request.upstream_flags.applied_to(query.flags());
  const std::string_view options = request.upstream_options.wire();
  if (question != query.question() || !options.empty() || request.signer) {
    const Edns edns{query.edns().value_or(Edns()).udp_size, query.dnssec_ok(), options};
    return make_query(query.id(), flags, question,
                      query.edns() || !options.empty() ? std::optional(edns) : std::nullopt);
  }
  std::string packet(query.packet());
  // A signature covers the flags too.
  if (!query.is_signed()) store16(&packet[2], flags);
  return packet;
}

}  // namespace

bool SubscribedForward::covers(NameView name) const {
  const auto first = std::ranges::find_if(forwards_, [&](const Forward* forward) { return forward->covers(name); });
  return first == forwards_.end() - 1;
}

Outcome SubscribedForward::serve(const Question& question, Exchange& exchange) const {
  if (!covers(question.name)) return pass_on(question, exchange);
  // A node cache does not pass invalidations on, so a subscriber of its own must not keep the reply.
  exchange.request.mark_unique();

  PendingLookups& lookups = exchange.request.lookups;
  if (const UpstreamResult* result = lookups.find(this, question)) {
    if (result->relayed) return use_reply(*result, question, exchange);
    if (!result->failure.empty()) return use_failure(*result, question, exchange);
  }
  if (lookups.has_asked(question)) return bypass(question, exchange);

  const Found found = from_cache(question, exchange, stale_answers_in(subscription_->state()));
  if (found == Found::served) return Outcome::answered;
  if (subscription_->is_bypassed()) return bypass(question, exchange);
  return start_relay(question, exchange, found == Found::unserved_stale_entry);
}

Found SubscribedForward::from_cache(const Question& question, Exchange& exchange, Stale stale) const {
  if (!is_cacheable(question, exchange)) return Found::nothing;
  return cache_->answer(question, exchange, subscription_->invalidations(), stale);
}

Outcome SubscribedForward::start_relay(const Question& question, Exchange& exchange, bool has_stale_answer) const {
  const auto admission = forwards_.back()->admit(exchange);
  if (!admission) return Outcome::answered;

  Request& request = exchange.request;
  const SocketAddress& client = request.client_socket_address();
  const std::string packet = packet_to_relay(question, exchange);
  // A client on the host's network sends from the address that it asks, which is the same on every node.
  const dso::RelayedQuery relayed{client.address == own_address_ ? SocketAddress{{}, client.port} : client,
                                  request.arrival.transport, packet, is_cacheable(question, exchange)};
  request.lookups.add(this, question,
                      [this, relay = RelayRequest{client.address, relayed.to_wire(), has_stale_answer, *admission}](
                          PendingLookups::Done done) mutable {
                        relay.done = std::move(done);
                        subscription_->relay(std::move(relay));
                      });
  return Outcome::waiting;
}

Outcome SubscribedForward::use_reply(const UpstreamResult& result, const Question& question, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  const bool has_reply = result.relayed->head.has_reply;
  reply.discard();
  if (has_reply && !read_response_verbatim(result.message, question, reply)) {
    reply.fail(Rcode::server_failure, Forward::source_name,
               reply.keep({subscription_->name(), ": malformed or mismatched reply"}));
    return Outcome::answered;
  }
  // From a replica that has not synced, a failure counts as no reply.
  if (reply.rcode == Rcode::server_failure && subscription_->state() == SubscriptionState::unsynced &&
      from_cache(question, exchange, Stale::all) == Found::served)
    return Outcome::answered;

  reply.source = Forward::source_name;
  reply.is_ordered = true;
  if (exchange.query.is_signed() && !exchange.request.signer && TsigRecord::find(result.message))
    reply.signed_message = result.message;
  forwards_.back()->note_upstream(result, exchange);
  if (is_cacheable(question, exchange)) cache_->learn(question, exchange, result);
  return has_reply ? Outcome::answered : Outcome::dropped;
}

Outcome SubscribedForward::use_failure(const UpstreamResult& result, const Question& question,
                                       Exchange& exchange) const {
  // While a replica responds, only its own upstream can have been too slow. The pod would get no stale answer from it.
  const SubscriptionState state = subscription_->state();
  const bool lacks_replica = state == SubscriptionState::connecting || stale_answers_in(state) != Stale::none;
  if (lacks_replica && from_cache(question, exchange, Stale::all) == Found::served) return Outcome::answered;
  exchange.reply.fail(Rcode::server_failure, Forward::source_name, result.failure);
  log_failure_in_bulk(exchange.reply);
  return Outcome::answered;
}

Outcome SubscribedForward::bypass(const Question& question, Exchange& exchange) const {
  // The plain cache has missed whatever the subscription has reported.
  exchange.request.oldest_cached_answer = subscription_->invalidations().confirmed_at();
  const Outcome outcome = pass_on(question, exchange);
  if (outcome == Outcome::answered && !exchange.reply.failure.empty()) log_failure_in_bulk(exchange.reply);
  return outcome;
}

/// In an outage every query fails for the same reason, which the subscription has logged already.
void SubscribedForward::log_failure_in_bulk(Reply& reply) const {
  if (stale_answers_in(subscription_->state()) == Stale::none) return;
  reply.failure = {};
  subscription_->count_failure();
}

}  // namespace rollcall::dns
