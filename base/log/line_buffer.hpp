#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "base/net/address.hpp"
#include "base/time.hpp"

namespace rollcall {

/// Builds one log line. It is used on the query path, so it allocates only if the line exceeds 4 KiB.
class LineBuffer {
 public:
  /// This is not `= default`, because value-initialisation would then zero the array.
  LineBuffer() {}
  LineBuffer(const LineBuffer&) = delete;
  LineBuffer& operator=(const LineBuffer&) = delete;

  void add(char c) {
    *room(1) = c;
    ++size_;
  }
  void add(std::string_view text) {
    if (text.empty()) return;
    std::memcpy(room(text.size()), text.data(), text.size());
    size_ += text.size();
  }
  void add_number(uint64_t number) {
    constexpr size_t max_digits = 20;
    char* const out = room(max_digits);
    end_at(std::to_chars(out, out + max_digits, number).ptr);
  }
  /// Writes an IPv6 address in the form of RFC 5952, without brackets.
  void add_address(const Address& address);
  /// Writes seconds with nine decimal places.
  void add_seconds(Duration duration);
  /// Writes an RFC 3339 time in UTC, with nine decimal places.
  void add_timestamp(WallTime time);
  /// Escapes `text` for use inside a JSON string. A byte that is not valid UTF-8 becomes U+FFFD.
  void add_escaped(std::string_view text);

  std::string_view view() const { return {data_, size_}; }

 private:
  /// Makes room for `size` more bytes, and returns where they go.
  char* room(size_t size) {
    if (size > capacity_ - size_) grow(size);
    return data_ + size_;
  }
  void end_at(const char* end) { size_ = static_cast<size_t>(end - data_); }
  void grow(size_t more);
  void add_digits(uint32_t number, size_t count);
  void add_ipv6(std::string_view bytes);

  std::array<char, 4096> local_;
  std::unique_ptr<char[]> allocated_;
  char* data_ = local_.data();
  size_t size_ = 0;
  size_t capacity_ = local_.size();
};

}  // namespace rollcall
