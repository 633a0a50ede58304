#include "dns/wire/reader.hpp"

namespace rollcall::dns {

NameView Reader::plain_name() {
  size_t end = position_;
  while (end < message_.size() && message_[end] != 0) {
    const auto length = static_cast<uint8_t>(message_[end]);
    if (length > max_label_size) return fail();
    end += 1U + length;
  }
  const std::string_view wire = bytes(end + 1 - position_);
  return ok_ && wire.size() <= max_name_size ? NameView(wire) : fail();
}

NameView Reader::name(NameBuffer& buffer) {
  constexpr int max_jumps = 127;  // One for each label that a name can have.
  buffer.clear();
  size_t at = position_;
  for (int jumps = 0; ok_ && at < message_.size();) {
    const auto length = static_cast<uint8_t>(message_[at]);
    if (length == 0) {
      if (jumps == 0) position_ = at + 1;
      buffer.end_with(NameView());
      return buffer.view();
    }
    if (length >= 0xc0) {
      if (at + 2 > message_.size() || jumps == max_jumps) break;
      if (jumps++ == 0) position_ = at + 2;
      const size_t target = load16(&message_[at]) & 0x3fffU;
      if (target >= at || target < header_size) break;
      at = target;
    } else {
      if (at + 1 + length > message_.size() || !buffer.add_label(message_.substr(at + 1, length))) break;
      at += 1U + length;
    }
  }
  return fail();
}

unsigned Reader::skip_to_records() {
  u32();  // The ID and the flags.
  const unsigned questions = u16();
  unsigned records = 0;
  for (int section = 0; section < 3; ++section) records += u16();
  NameBuffer buffer;
  for (unsigned i = 0; i < questions && ok_; ++i) {
    name(buffer);
    u32();
  }
  return records;
}

NameView Reader::fail() {
  ok_ = false;
  return {};
}

}  // namespace rollcall::dns
