#include "plugins/dns64/dns64.hpp"

#include <algorithm>

namespace rollcall::dns {
namespace {

/// Embeds an IPv4 address in an IPv6 prefix (RFC 6052 section 2.2).
std::string_view embed(const Subnet& prefix, std::string_view ipv4, Reply& reply) {
  constexpr size_t reserved_byte = 8;
  std::array<char, 16> bytes{};
  size_t next = prefix.address.bytes().copy(bytes.data(), prefix.bits / 8);
  for (const char byte : ipv4.substr(0, 4)) {
    if (next == reserved_byte) ++next;
    bytes.at(next++) = byte;
  }
  return reply.keep({{bytes.data(), bytes.size()}});
}

}  // namespace

Outcome Dns64::serve(const Question& question, Exchange& exchange) const {
  const Outcome outcome = pass_on(question, exchange);
  Reply& reply = exchange.reply;
  const bool applies = question.type == Type::aaaa && question.klass == Class::in &&
                       (options_.allows_ipv4 || !exchange.request.client_address().is_v4());
  if (!applies || outcome != Outcome::answered || reply.rcode == Rcode::name_error ||
      (!options_.translates_all && std::ranges::count(reply.answer, Type::aaaa, &Record::type) > 0))
    return outcome;

  // The TTL is capped by the negative answer's SOA, or at 600 s without one (RFC 6147 section 5.1.7).
  const auto soa = std::ranges::find(reply.authority, Type::soa, &Record::type);
  const uint32_t longest_ttl = soa != reply.authority.end() ? soa->ttl : 600;
  reply.discard();
  const Outcome second = pass_on({question.name, Type::a, question.klass}, exchange);
  if (second != Outcome::answered) return second;
  for (Record& record : reply.answer) {
    if (record.type != Type::a) continue;
    record = {record.owner, Type::aaaa, std::min(record.ttl, longest_ttl), embed(options_.prefix, record.data, reply)};
  }
  reply.authentic_data = false;
  (*translated_)[exchange.worker.index].add();
  return Outcome::answered;
}

}  // namespace rollcall::dns
