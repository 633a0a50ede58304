#include "dns/handlers/query_log.hpp"

#include "dns/wire/response.hpp"

namespace rollcall::dns {

void QueryLog::on_reply(const Exchange& exchange, std::string_view sent) const {
  const Reply& reply = exchange.reply;
  for (const Rule& rule : rules_) {
    const bool wanted = is_denial(reply) ? rule.denials : reply.rcode == Rcode::no_error ? rule.successes : rule.errors;
    if (wanted && rule.names.contains(exchange.query.question().name))
      return log_.write(Log::Level::info, rule.format.expand({exchange, sent, listener_}));
  }
}

}  // namespace rollcall::dns
