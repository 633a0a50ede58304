#include "dns/handlers/forward.hpp"

#include <algorithm>

#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

void use(const UpstreamResult& result, const Question& question, Reply& reply) {
  reply.discard();
  if (!read_response(result.message, question, reply))
    return reply.fail(result.rcode, Forward::source_name, result.failure);
  keep_relevant_records(question, reply);
  reply.source = Forward::source_name;
}

}  // namespace

Outcome Forward::serve(const Question& question, Exchange& exchange) const {
  if (!options_.zones.contains(question.name) || options_.except.contains(question.name))
    return pass_on(question, exchange);
  const UpstreamResult* result = exchange.request.lookups.find(this, question);
  if (result == nullptr) return start_fetch(question, exchange);

  Reply& reply = exchange.reply;
  use(*result, question, reply);
  if (std::find(options_.next.begin(), options_.next.end(), reply.rcode) == options_.next.end())
    return Outcome::answered;
  reply.discard();
  const Outcome outcome = pass_on(question, exchange);
  if (outcome == Outcome::answered && reply.source.empty()) use(*result, question, reply);
  return outcome;
}

Outcome Forward::start_fetch(const Question& question, Exchange& exchange) const {
  if (!forwarder_->reserve()) {
    // No failure to log: a flood would have the workers waiting on the log. The metric tells.
    exchange.reply.fail(Rcode::refused, source_name);
    return Outcome::answered;
  }
  Forwarder::Key request{Name(question.name),
                         question.type,
                         question.klass,
                         exchange.query.dnssec_ok(),
                         exchange.query.has(flag::checking_disabled),
                         exchange.request.upstream_options};
  const Transport transport = options_.transport.value_or(exchange.request.arrival.transport);
  exchange.request.lookups.add(this, question,
                               [this, request = std::move(request), transport](PendingLookups::Done done) mutable {
                                 forwarder_->fetch(std::move(request), transport, std::move(done));
                               });
  return Outcome::waiting;
}

}  // namespace rollcall::dns
