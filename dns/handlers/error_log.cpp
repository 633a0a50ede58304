#include "dns/handlers/error_log.hpp"

#include "dns/wire/presentation.hpp"

namespace rollcall::dns {

void ErrorLog::observe(const Exchange& exchange, std::string_view /*sent*/) const {
  const Reply& reply = exchange.reply;
  if (reply.failure.empty()) return;
  const Question question = exchange.query.question();
  log_.error("plugin/errors: {} {} {}: {}", static_cast<int>(reply.rcode), question.name.to_text(),
             to_text(question.type), reply.failure);
}

}  // namespace rollcall::dns
