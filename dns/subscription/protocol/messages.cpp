#include "dns/subscription/protocol/messages.hpp"

#include "dns/wire/bytes.hpp"
#include "dns/wire/reader.hpp"

namespace rollcall::dns::dso {
namespace {

constexpr uint16_t stateful_opcode = 6 << 11;
constexpr uint32_t no_max_age = UINT32_MAX;

enum StatusBits : uint16_t {
  authenticated_bit = 1,
  stopping_bit = 2,
  isolates_bit = 4,
  freshness_bit = 8,
  no_data_bit = 16,
  observes_bit = 32
};
enum QueryBits : uint16_t { tcp_bit = 1, ipv6_bit = 2, uncacheable_bit = 4 };
/// The high byte is the scope.
enum AnswerBits : uint16_t { reply_bit = 1, shuffled_bit = 2, private_bit = 4 };

unsigned bit_if(bool is_set, uint16_t bit) {
  return is_set ? bit : 0U;
}

void append16(std::string& wire, size_t value) {
  wire += static_cast<char>(value >> 8);
  wire += static_cast<char>(value);
}

void append32(std::string& wire, uint32_t value) {
  append16(wire, value >> 16);
  append16(wire, value);
}

}  // namespace

std::optional<Message> Message::parse(std::string_view wire) {
  Reader reader(wire);
  Message message{reader.u16()};
  const uint16_t flags = reader.u16();
  if ((flags & flag::opcode) != stateful_opcode || reader.u32() != 0 || reader.u32() != 0) return std::nullopt;
  message.is_response = (flags & flag::response) != 0;
  message.rcode = Rcode{static_cast<uint16_t>(flags & flag::rcode)};
  message.kind = Kind{reader.u16()};
  message.data = reader.bytes(reader.u16());
  // Further TLVs are ignored (RFC 8490 section 5.4.5).
  return reader.ok() ? std::optional(message) : std::nullopt;
}

std::string Message::to_wire() const {
  std::string wire;
  wire.reserve(header_size + 4 + data.size());
  append16(wire, id);
  append16(wire, stateful_opcode | (is_response ? flag::response : 0U) | static_cast<unsigned>(rcode));
  wire.resize(header_size);
  append16(wire, static_cast<uint16_t>(kind));
  append16(wire, data.size());
  wire += data;
  return wire;
}

std::optional<Status> Status::parse(std::string_view data) {
  Reader reader(data);
  const uint16_t flags = reader.u16();
  Status status{(flags & authenticated_bit) != 0, (flags & stopping_bit) != 0, reader.u32(),
                (flags & isolates_bit) != 0};
  status.observes = (flags & observes_bit) != 0;
  if ((flags & freshness_bit) != 0) status.freshness = {(flags & no_data_bit) == 0, reader.u32()};
  return reader.ok() ? std::optional(status) : std::nullopt;
}

std::string Status::to_wire() const {
  std::string wire;
  append16(wire, bit_if(is_authenticated, authenticated_bit) | bit_if(is_stopping, stopping_bit) |
                     bit_if(isolates, isolates_bit) | bit_if(observes, observes_bit) |
                     bit_if(freshness.has_value(), freshness_bit) |
                     bit_if(freshness && !freshness->has_data, no_data_bit));
  append32(wire, subscribers);
  if (freshness) append32(wire, freshness->age_seconds);
  return wire;
}

std::optional<RelayedQuery> RelayedQuery::parse(std::string_view data) {
  Reader reader(data);
  const uint16_t flags = reader.u16();
  const uint16_t port = reader.u16();
  const std::string_view address = reader.bytes((flags & ipv6_bit) != 0 ? 16 : 4);
  if (!reader.ok()) return std::nullopt;
  return RelayedQuery{{Address::from_bytes(address).unmapped(), port},
                      (flags & tcp_bit) != 0 ? Transport::tcp : Transport::udp,
                      data.substr(reader.position()),
                      (flags & uncacheable_bit) == 0};
}

std::string RelayedQuery::to_wire() const {
  std::string wire;
  append16(wire, bit_if(transport == Transport::tcp, tcp_bit) | bit_if(!client.address.is_v4(), ipv6_bit) |
                     bit_if(!is_cacheable, uncacheable_bit));
  append16(wire, client.port);
  wire.append(client.address.bytes()).append(packet);
  return wire;
}

std::optional<AnswerHead> AnswerHead::take(std::string_view& data) {
  Reader reader(data);
  const uint16_t flags = reader.u16();
  const uint32_t max_age = reader.u32();
  const uint16_t count = reader.u16();
  if (count > Validity::max_tags) return std::nullopt;

  AnswerHead head{(flags & reply_bit) != 0};
  head.validity.is_shuffled = (flags & shuffled_bit) != 0;
  head.validity.is_private = (flags & private_bit) != 0;
  // An unknown scope, from a later release, is treated as the narrowest.
  head.validity.scope = std::min(static_cast<Validity::Scope>(flags >> 8), Validity::Scope::this_query);
  if (max_age != no_max_age) head.validity.max_age = max_age;
  for (uint16_t i = 0; i < count; ++i) head.validity.tags.push_back(reader.u32());
  if (!reader.ok()) return std::nullopt;
  data.remove_prefix(reader.position());
  return head;
}

std::string AnswerHead::to_wire() const {
  std::string wire;
  append16(wire, static_cast<unsigned>(validity.scope) << 8 | bit_if(has_reply, reply_bit) |
                     bit_if(validity.is_shuffled, shuffled_bit) | bit_if(validity.is_private, private_bit));
  append32(wire, validity.max_age.value_or(no_max_age));
  append16(wire, validity.tags.size());
  for (const Tag tag : validity.tags) append32(wire, tag);
  return wire;
}

std::string tags_to_wire(std::span<const Tag> tags) {
  std::string wire;
  for (const Tag tag : tags) append32(wire, tag);
  return wire;
}

}  // namespace rollcall::dns::dso
