#include "plugins/whoami/whoami.hpp"

#include "dns/wire/bytes.hpp"

namespace rollcall::dns {

Outcome WhoAmI::serve(const Question& question, Exchange& exchange) const {
  Reply& reply = exchange.reply;
  const SocketAddress& client = exchange.request.client_socket_address();
  const Arrival& arrival = exchange.request.arrival;
  reply.additional.push_back(reply.address_record(question.name, 0, client.address));
  // The SRV data is the priority, the weight, the client's port, and the root as the target.
  std::array<char, 7> data{};
  store16(&data[4], client.port);
  const NameView owner(reply.keep({arrival.transport == Transport::tcp ? "\4_tcp" : "\4_udp", question.name.wire()}));
  if (owner.size() <= max_name_size)
    reply.additional.push_back({owner, Type::srv, 0, reply.keep({{data.data(), data.size()}})});
  reply.authoritative = true;
  reply.source = "whoami";
  return Outcome::answered;
}

}  // namespace rollcall::dns
