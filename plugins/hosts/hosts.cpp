#include "plugins/hosts/hosts.hpp"

#include "dns/wire/reverse.hpp"

namespace rollcall::dns {

Outcome Hosts::serve(const Question& question, Exchange& exchange) const {
  if (question.klass != Class::in) return pass_on(question, exchange);
  const HostsTable& table = table_->get(exchange.worker.index);
  Reply& reply = exchange.reply;

  if (question.type != Type::ptr && !options_.zones.contains(question.name)) return pass_on(question, exchange);
  if (question.type == Type::ptr) {
    if (options_.reverse) add_ptr_records(table, question.name, reply);
    if (reply.answer.empty()) return pass_on(question, exchange);
  } else if (const auto [v4, v6] =
                 std::pair(table.addresses_of(question.name, Type::a), table.addresses_of(question.name, Type::aaaa));
             !v4.empty() || !v6.empty()) {
    if (question.type == Type::a || question.type == Type::aaaa) {
      for (const Address& address : question.type == Type::a ? v4 : v6)
        reply.answer.push_back(reply.address_record(question.name, options_.ttl, address));
    } else if (options_.fallthrough_unsupported && options_.fallthrough.contains(question.name)) {
      return pass_on(question, exchange);
    }
  } else if (options_.fallthrough.contains(question.name)) {
    return pass_on(question, exchange);
  } else {
    reply.rcode = Rcode::server_failure;  // NXDOMAIN would need an SOA, and a hosts file has none.
  }
  reply.authoritative = reply.rcode == Rcode::no_error;
  reply.source = "hosts";
  return Outcome::answered;
}

void Hosts::add_ptr_records(const HostsTable& table, NameView owner, Reply& reply) const {
  const auto subnet = subnet_of_reverse_name(owner);
  const auto* names = subnet && subnet->is_single() ? table.names_of(subnet->address) : nullptr;
  if (names == nullptr) return;
  for (const NameView name : *names) {
    if (reply.answer.size() == Reply::max_records) break;  // Block lists put a million names on 0.0.0.0.
    if (options_.zones.contains(name))
      reply.answer.push_back({owner, Type::ptr, options_.ttl, reply.keep(name).wire()});
  }
}

}  // namespace rollcall::dns
