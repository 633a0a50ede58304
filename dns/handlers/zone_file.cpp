#include "dns/handlers/zone_file.hpp"

#include "dns/pipeline/router.hpp"

namespace rollcall::dns {

Outcome ZoneFile::serve(const Question& question, Exchange& exchange) const {
  if (question.klass != Class::in || !question.name.is_within(origin_)) return pass_on(question, exchange);
  Reply& reply = exchange.reply;
  const auto alias = data_->get(exchange.worker.index).look_up(question, reply);
  if (reply.rcode == Rcode::name_error && fallthrough_.contains(question.name)) {
    reply.discard();
    return pass_on(question, exchange);
  }
  reply.source = "file";
  return alias ? answer_with_alias(*alias, question, exchange) : Outcome::answered;
}

}  // namespace rollcall::dns
