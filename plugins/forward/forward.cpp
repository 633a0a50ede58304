#include "plugins/forward/forward.hpp"

#include <algorithm>

#include "dns/wire/bytes.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

void use(const UpstreamResult& result, const Question& question, Reply& reply) {
  reply.discard();
  if (!read_response(result.message, question, reply))
    return reply.fail(result.rcode, Forward::source_name, result.failure);
  keep_relevant_records(question, reply);
  reply.authoritative = (load16(&result.message[2]) & flag::authoritative) != 0;
  reply.source = Forward::source_name;
}

}  // namespace

bool Forward::covers(NameView name) const {
  // As in CoreDNS, `except` never covers the zone's own name.
  const auto zone = options_.zones.match(name);
  return zone && (*zone == name || !options_.except.contains(name));
}

Outcome Forward::serve(const Question& question, Exchange& exchange) const {
  if (!covers(question.name)) return pass_on(question, exchange);
  const UpstreamResult* result = exchange.request.lookups.find(this, question);
  if (result == nullptr) return start_fetch(question, exchange);

  Reply& reply = exchange.reply;
  use(*result, question, reply);
  if (exchange.request.arrival.validity != nullptr)
    exchange.request.limit_age(reply.truncated ? 0 : lifetime_of(reply, question.type).value_or(0));
  note_upstream(*result, exchange);
  const bool lacks_data = options_.next_on_no_data && reply.rcode == Rcode::no_error && reply.answer.empty();
  if (!lacks_data && std::ranges::count(options_.next, reply.rcode) == 0) return Outcome::answered;
  // `next` applies only to a reply from an upstream, and only if another `forward` follows.
  if (result->message.empty() || options_.is_last_forward) return Outcome::answered;
  reply.discard();
  const Outcome outcome = pass_on(question, exchange);
  if (outcome == Outcome::answered && reply.source.empty()) use(*result, question, reply);
  return outcome;
}

void Forward::note_upstream(const UpstreamResult& result, Exchange& exchange) const {
  if (options_.sets_metadata) exchange.request.metadata["forward/upstream"] = result.upstream;
}

std::optional<Admission> Forward::admit(Exchange& exchange) const {
  const Request& request = exchange.request;
  if (request.arrival.may_wait) {
    if (auto admission = forwarder_->admit(request.client_for_bookkeeping().address, request.now)) return admission;
  }
  request.limit_age(0);
  // A refusal is counted but not logged, since a flood would crowd everything else out of the log.
  exchange.reply.fail(Rcode::refused, source_name);
  return std::nullopt;
}

Outcome Forward::start_fetch(const Question& question, Exchange& exchange) const {
  const auto admission = admit(exchange);
  if (!admission) return Outcome::answered;

  Request& request = exchange.request;
  const Query& query = exchange.query;
  Forwarder::Key key{.name = Name(question.name),
                     .type = question.type,
                     .klass = question.klass,
                     .dnssec_ok = query.dnssec_ok(),
                     .checking_disabled = query.has(flag::checking_disabled),
                     .options = request.upstream_options,
                     .flag_edits = request.upstream_flags,
                     .edns = query.edns() || !request.upstream_options.wire().empty(),
                     .transport = options_.transport.value_or(request.arrival.transport),
                     .accepts_truncated = request.arrival.transport == Transport::udp};
  request.lookups.add(this, question,
                      [this, key = std::move(key), admission = *admission,
                       &worker = exchange.worker](PendingLookups::Done done) mutable {
                        forwarder_->fetch(std::move(key), admission, std::move(done), &worker);
                      });
  return Outcome::waiting;
}

}  // namespace rollcall::dns
