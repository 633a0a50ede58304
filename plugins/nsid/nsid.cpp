#include "plugins/nsid/nsid.hpp"

namespace rollcall::dns {

Outcome Nsid::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  const auto& edns = exchange.query.edns();
  if (edns && EdnsOptions::find_in(edns->options, option_code::server_identifier))
    exchange.reply.options = option_.wire();
  return outcome;
}

}  // namespace rollcall::dns
