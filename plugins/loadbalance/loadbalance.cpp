#include "plugins/loadbalance/loadbalance.hpp"

#include "dns/wire/shuffle.hpp"

namespace rollcall::dns {

Outcome LoadBalance::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  if (Validity* validity = exchange.request.arrival.validity) validity->is_shuffled = true;
  if (!exchange.reply.is_ordered) shuffle_records(exchange.reply.answer, exchange.worker.random);
  return outcome;
}

}  // namespace rollcall::dns
