#include "plugins/header/header.hpp"

namespace rollcall::dns {

Outcome HeaderEdits::serve(const Question& question, Exchange& exchange) const {
  exchange.request.upstream_flags = query_;
  const Outcome outcome = pass_on(question, exchange);
  // A reply echoes the query's RD.
  const FlagEdits echoed{static_cast<uint16_t>(query_.set & flag::recursion_desired),
                         static_cast<uint16_t>(query_.cleared & flag::recursion_desired)};
  exchange.reply.flag_edits = exchange.reply.flag_edits.then(echoed).then(reply_);
  return outcome;
}

}  // namespace rollcall::dns
