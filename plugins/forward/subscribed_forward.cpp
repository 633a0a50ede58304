#include "plugins/forward/subscribed_forward.hpp"

#include "dns/wire/response.hpp"
#include "dns/wire/tsig.hpp"

namespace rollcall::dns {

using Found = SubscribedCache::Found;

bool SubscribedForward::covers(NameView name) const {
  const auto first = std::ranges::find_if(forwards_, [&](const Forward* forward) { return forward->covers(name); });
  return first == forwards_.end() - 1;
}

Outcome SubscribedForward::serve(const Question& question, Exchange& exchange) const {
  if (!covers(question.name)) return pass_on(question, exchange);
  // This server does not pass invalidations on to subscribers of its own.
  exchange.request.mark_unique();
  PendingLookups& lookups = exchange.request.lookups;
  const UpstreamResult* result = lookups.find(this, question);
  if (result != nullptr && result->relayed) return use(*result, question, exchange);

  if (!lookups.has_asked(question)) {
    const bool is_cut_off = subscription_->state() == Subscription::State::unreachable;
    const Found found = from_cache(question, exchange, /*takes_stale=*/is_cut_off);
    if (found == Found::trusted || (found == Found::stale && is_cut_off)) return Outcome::answered;
    if (!subscription_->is_bypassed()) return start_fetch(question, exchange, found == Found::stale);
  }

  const bool has_failed = result != nullptr && subscription_->state() != Subscription::State::plain;
  if (has_failed && from_cache(question, exchange, /*takes_stale=*/true) != Found::nothing) return Outcome::answered;
  if (has_failed && !subscription_->is_bypassed()) {
    exchange.reply.fail(Rcode::server_failure, Forward::source_name, result->failure);
    return Outcome::answered;
  }
  const Outcome outcome = pass_on(question, exchange);
  if (outcome == Outcome::answered && !exchange.reply.failure.empty())
    from_cache(question, exchange, /*takes_stale=*/true);
  return outcome;
}

Found SubscribedForward::from_cache(const Question& question, Exchange& exchange, bool takes_stale) const {
  const Found found = cache_ ? cache_->answer(question, exchange, *subscription_, takes_stale) : Found::nothing;
  if (found == Found::trusted) exchange.reply.is_ordered = true;
  return found;
}

Outcome SubscribedForward::start_fetch(const Question& question, Exchange& exchange, bool has_stale_answer) const {
  Request& request = exchange.request;
  const auto permit = subscription_->admit(request.arrival.client.address);
  if (!permit) {
    exchange.reply.fail(Rcode::refused, Forward::source_name);
    return Outcome::answered;
  }

  // The server gets the client's very packet, unless this block has changed the query or checked its signature.
  const Query& query = exchange.query;
  std::string packet(query.packet());
  if (const std::string_view options = request.upstream_options.wire();
      question != query.question() || !options.empty() || request.signer) {
    const Edns edns{safe_udp_size, query.dnssec_ok(), options};
    packet = make_query(query.id(), query.flags(), question,
                        query.edns() || !options.empty() ? std::optional(edns) : std::nullopt);
  }
  // A client on the host's network sends from the address that it asks, which every node has.
  SocketAddress client = request.arrival.client;
  if (client.address == own_address_) client.address = {};
  std::string relayed = dso::RelayedQuery{client, request.arrival.transport, packet}.to_wire();
  request.lookups.add(
      this, question,
      [this, relayed = std::move(relayed), has_stale_answer, permit = *permit](PendingLookups::Done done) mutable {
        subscription_->fetch(std::move(relayed), has_stale_answer, permit, std::move(done));
      });
  return Outcome::waiting;
}

Outcome SubscribedForward::use(const UpstreamResult& result, const Question& question, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  const bool has_reply = result.relayed->head.has_reply;
  reply.discard();
  if (has_reply && !read_response_verbatim(result.message, question, reply)) {
    reply.fail(Rcode::server_failure, Forward::source_name, subscription_->name() + ": malformed or mismatched reply");
    return Outcome::answered;
  }
  reply.source = Forward::source_name;
  if (exchange.query.is_signed() && !exchange.request.signer && TsigRecord::find(result.message))
    reply.signed_message = result.message;
  reply.is_ordered = true;
  if (cache_) cache_->learn(question, exchange, result);
  return has_reply ? Outcome::answered : Outcome::dropped;
}

}  // namespace rollcall::dns
