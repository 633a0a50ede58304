#include "plugins/minimal/minimal.hpp"

#include "dns/wire/response.hpp"

namespace rollcall::dns {

Outcome Minimal::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  Reply& reply = exchange.reply;
  const bool is_referral = reply.answer.empty() && !reply.authority.empty();
  if (reply.rcode == Rcode::no_error && !is_referral && !is_denial(reply)) {
    reply.authority.clear();
    reply.additional.clear();
  }
  return outcome;
}

}  // namespace rollcall::dns
