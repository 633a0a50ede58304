#include "plugins/any/any.hpp"

namespace rollcall::dns {

Outcome Any::serve(const Question& question, Exchange& exchange) const {
  if (question.type != Type::any) return pass_on(question, exchange);
  exchange.reply.answer.push_back({question.name, Type::hinfo, 8482, "\015ANY obsoleted\014See RFC 8482"});
  exchange.reply.source = "any";
  return Outcome::answered;
}

}  // namespace rollcall::dns
