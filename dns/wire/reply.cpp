#include "dns/wire/reply.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall::dns {
namespace {

// This is enough for a full answer section and its glue, with room to spare. Unused pages cost no memory.
constexpr size_t arena_size = 4 * max_message_size;
// This leaves room for CNAMEs in front of a full set of addresses.
constexpr size_t spare_records = 32;

}  // namespace

Reply::Reply() : memory_(std::make_unique_for_overwrite<char[]>(arena_size)), arena_(memory_.get(), arena_size) {
  answer.reserve(max_records + spare_records);
  authority.reserve(spare_records);
  additional.reserve(max_records);
}

void Reply::clear() {
  discard();
  arena_.release();
}

void Reply::discard() {
  static_cast<ReplyStatus&>(*this) = {};
  for (auto* section : sections()) section->clear();
}

void Reply::fail(Rcode code, std::string_view by, std::string_view cause) {
  discard();
  rcode = code;
  source = by;
  failure = keep({cause});
}

std::string_view Reply::keep(std::initializer_list<std::string_view> pieces) {
  size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  char* const start = allocate(size).data();
  char* next = start;
  for (const std::string_view piece : pieces) next = std::copy(piece.begin(), piece.end(), next);
  return {start, size};
}

NameView Reply::keep_folded(NameView name) {
  const std::span<char> bytes = allocate(name.size());
  copy_in_lower_case(name.wire(), bytes);
  return NameView({bytes.data(), bytes.size()});
}

Record Reply::address_record(NameView owner, uint32_t ttl, const Address& address) {
  return {owner, address_type(address), ttl, keep({address.bytes()})};
}

}  // namespace rollcall::dns
