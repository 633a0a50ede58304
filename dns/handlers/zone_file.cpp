#include "dns/handlers/zone_file.hpp"

#include "dns/pipeline/router.hpp"
#include "dns/wire/response.hpp"

namespace rollcall::dns {
namespace {

/// The target's outcome is the reply's (RFC 6604 section 3), unless this server has nothing to do with the target.
Outcome complete_chain(const ZoneFile::Zone& zone, const Question& question, Exchange& exchange) {
  Reply& reply = exchange.reply;
  std::array<Record, max_aliases> aliases;
  const std::span chain(aliases.begin(), std::copy(reply.answer.begin(), reply.answer.end(), aliases.begin()));
  if (resolve_target(chain.back(), question, exchange) == Outcome::waiting) return Outcome::waiting;

  const bool was_answered = !reply.source.empty() && reply.rcode != Rcode::refused;
  if (!was_answered) reply.discard();
  if (reply.rcode != Rcode::name_error && reply.rcode != Rcode::no_error) reply.rcode = Rcode::server_failure;
  zone.data->get(exchange.worker.index).add_authority(was_answered && is_denial(reply), reply);
  reply.answer.insert(reply.answer.begin(), chain.begin(), chain.end());
  reply.authoritative = true;
  reply.authentic_data = false;
  reply.source = "file";
  return Outcome::answered;
}

}  // namespace

Outcome ZoneFile::serve(const Question& question, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  const auto zone = std::find_if(zones_.begin(), zones_.end(),
                                 [&](const Zone& each) { return question.name.is_within(each.origin); });
  if (zone == zones_.end() || question.klass != Class::in) {
    if (!is_last()) return pass_on(question, exchange);
    reply.fail(Rcode::refused, "file");
    return Outcome::answered;
  }

  const ZoneData::Found found = zone->data->get(exchange.worker.index).look_up(question, reply);
  if (found == ZoneData::Found::outside_alias) return complete_chain(*zone, question, exchange);
  if (found == ZoneData::Found::nothing && fallthrough_.contains(question.name)) {
    reply.discard();
    return pass_on(question, exchange);
  }
  reply.source = "file";
  return Outcome::answered;
}

}  // namespace rollcall::dns
