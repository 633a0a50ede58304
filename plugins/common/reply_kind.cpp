#include "plugins/common/reply_kind.hpp"

#include <algorithm>
#include <vector>

#include "dns/wire/response.hpp"

namespace rollcall::dns {

ReplyKind ReplyKind::of(const Exchange& exchange) {
  const Reply& reply = exchange.reply;
  constexpr ReplyKind other{"OTHERERROR", Class::error};
  const auto opcode = exchange.query.opcode();
  constexpr int notify = 4;
  constexpr int update = 5;
  if (opcode == update) return {"UPDATE", Class::error};
  if (opcode == notify || is_transfer(exchange.query.question().type)) return {"META", Class::error};
  if (exchange.query.dnssec_ok() && has_expired_signature(reply, exchange.worker.scheduler.wall_time())) return other;

  if (reply.rcode == Rcode::server_failure || reply.rcode == Rcode::not_implemented)
    return {"SERVERERROR", Class::error};
  if (reply.rcode == Rcode::name_error) return reply.answer.empty() ? ReplyKind{"NXDOMAIN", Class::denial} : other;
  if (reply.rcode != Rcode::no_error) return other;
  if (reply.answer.empty()) {
    if (std::ranges::count(reply.authority, Type::soa, &Record::type) > 0) return {"NODATA", Class::denial};
    if (std::ranges::count(reply.authority, Type::ns, &Record::type) > 0) return {"DELEGATION", Class::success};
  }
  return {"NOERROR", Class::success};
}

std::string_view ReplyKind::class_name() const {
  return klass == Class::success ? "success" : klass == Class::denial ? "denial" : "error";
}

}  // namespace rollcall::dns
