#include "simulation/wire_log.hpp"

#include <algorithm>

#include "dns/wire/reader.hpp"

namespace rollcall::simulation {

ReadReply ReadReply::from_wire(std::string_view message) {
  dns::Reader header(message, 2);
  const auto rcode = static_cast<dns::Rcode>(header.u16() & dns::flag::rcode);
  header.u16();
  const uint16_t answers = header.u16();

  dns::Reader reader(message, dns::header_size);
  dns::NameBuffer name;
  ReadReply reply{reader.name(name).to_text()};
  reader.u32();
  if (rcode == dns::Rcode::name_error) reply.answer.kind = Answer::Kind::no_such_name;
  if (rcode == dns::Rcode::no_error && answers > 0) reply.answer.kind = Answer::Kind::records;
  for (uint16_t i = 0; i < answers; ++i) {
    dns::NameBuffer owner;
    reader.name(owner);
    const dns::RawRecord record = reader.record();
    reply.ttl = record.ttl;
    if (record.type == dns::Type::a) reply.answer.addresses.push_back(Address::from_bytes(record.data));
  }
  std::ranges::sort(reply.answer.addresses);
  return reply;
}

Instant WireLog::Connection::heard_until(Instant time) const {
  const auto next = std::ranges::lower_bound(deliveries, time, {}, &Delivery::received);
  return next == deliveries.begin() ? Instant() : std::prev(next)->sent;
}

void WireLog::add_fetch(Fetch fetch, std::string_view reply) {
  ReadReply read = ReadReply::from_wire(reply);
  fetch.answer = std::move(read.answer);
  fetches[read.name].push_back(std::move(fetch));
}

}  // namespace rollcall::simulation
