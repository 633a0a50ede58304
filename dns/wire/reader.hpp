#pragma once

#include <string_view>

#include "dns/wire/bytes.hpp"
#include "dns/wire/protocol.hpp"

namespace rollcall::dns {

/// The fixed fields of a record, and its data as it stands in the message.
struct RawRecord {
  Type type{};
  uint16_t klass = 0;
  uint32_t ttl = 0;
  std::string_view data;
};

/// Reads an untrusted message. After an error every read returns an empty value, so callers need to check ok() only
/// once at the end.
class Reader {
 public:
  explicit Reader(std::string_view message, size_t position = 0) : message_(message), position_(position) {}

  bool ok() const { return ok_; }
  bool at_end() const { return position_ == message_.size(); }
  size_t position() const { return position_; }

  // In a file as large as the unity build makes, GCC runs out of its allowance for inlining before it reaches these.
  [[gnu::always_inline]] std::string_view bytes(size_t count) {
    if (!ok_ || count > message_.size() - position_) {
      ok_ = false;
      return {};
    }
    position_ += count;
    return {message_.data() + position_ - count, count};
  }
  [[gnu::always_inline]] uint16_t u16() {
    const std::string_view field = bytes(2);
    return ok_ ? load16(field.data()) : 0;
  }
  [[gnu::always_inline]] uint32_t u32() {
    const std::string_view field = bytes(4);
    return ok_ ? load32(field.data()) : 0;
  }

  /// Reads a name that must not be compressed, such as the first name in a message.
  NameView plain_name();
  /// Reads a name that may be compressed, and expands it into `buffer`.
  NameView name(NameBuffer& buffer);
  /// Reads the part of a record that follows its owner name.
  RawRecord record() { return {Type{u16()}, u16(), u32(), bytes(u16())}; }
  /// Reads the header and the questions from the start of a message, and returns how many records follow.
  unsigned skip_to_records();

 private:
  NameView fail();

  std::string_view message_;
  size_t position_;
  bool ok_ = true;
};

}  // namespace rollcall::dns
