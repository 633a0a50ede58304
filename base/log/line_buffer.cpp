#include "base/log/line_buffer.hpp"

#include <algorithm>
#include <chrono>

namespace rollcall {
namespace {

constexpr auto stands_for_itself_in_json = [] {
  std::array<bool, 256> table{};
  for (size_t byte = 0x20; byte < 0x7f; ++byte) table[byte] = byte != '"' && byte != '\\';
  return table;
}();

/// Returns the size of the multi-byte UTF-8 character at the start of `text`, or 0 if it is ill-formed (RFC 3629
/// section 4).
size_t multibyte_size(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < size) return 0;
  uint32_t code = lead & (0x7fU >> size);
  for (const char c : text.substr(1, size - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | static_cast<uint32_t>(c & 0x3f);
  }
  const uint32_t least = size == 4 ? 0x10000 : size == 3 ? 0x800 : 0x80;
  return code < least || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : size;
}

}  // namespace

void LineBuffer::grow(size_t more) {
  capacity_ = 2 * (size_ + more);
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
  std::memcpy(larger.get(), data_, size_);
  allocated_ = std::move(larger);
  data_ = allocated_.get();
}

void LineBuffer::add_digits(uint32_t number, size_t count) {
  char* const out = room(count);
  for (size_t i = count; i-- > 0; number /= 10) out[i] = static_cast<char>('0' + number % 10);
  size_ += count;
}

void LineBuffer::add_address(const Address& address) {
  if (!address.is_v4()) return add_ipv6(address.bytes());
  char* out = room(sizeof "255.255.255.255");
  for (const char c : address.bytes()) {
    const auto byte = static_cast<uint8_t>(c);
    if (byte >= 100) *out++ = static_cast<char>('0' + byte / 100);
    if (byte >= 10) *out++ = static_cast<char>('0' + byte / 10 % 10);
    *out++ = static_cast<char>('0' + byte % 10);
    *out++ = '.';
  }
  end_at(out - 1);
}

void LineBuffer::add_ipv6(std::string_view bytes) {
  std::array<unsigned, 8> groups{};
  // The longest run of two or more zero groups is written as "::". In a tie, the first run is chosen (RFC 5952 section
  // 4.2).
  size_t gap_start = groups.size();
  size_t gap_size = 1;
  for (size_t i = 0, run = 0; i < groups.size(); ++i) {
    groups[i] = static_cast<uint8_t>(bytes[2 * i]) * 256U + static_cast<uint8_t>(bytes[2 * i + 1]);
    run = groups[i] == 0 ? run + 1 : 0;
    if (run <= gap_size) continue;
    gap_size = run;
    gap_start = i + 1 - run;
  }
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i == gap_start) add("::");
    if (i >= gap_start && i < gap_start + gap_size) continue;
    if (i != 0 && i != gap_start + gap_size) add(':');
    char* const out = room(4);
    end_at(std::to_chars(out, out + 4, groups[i], 16).ptr);
  }
}

void LineBuffer::add_seconds(Duration duration) {
  duration = std::max(duration, Duration());
  add_number(static_cast<uint64_t>(duration / 1s));
  add('.');
  add_digits(static_cast<uint32_t>(duration % 1s / 1ns), 9);
}

void LineBuffer::add_timestamp(WallTime time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const Duration since = time - midnight;
  const auto seconds = static_cast<uint32_t>(since / 1s);
  const auto add_field = [this](uint32_t number, size_t digits, char after) {
    add_digits(number, digits);
    add(after);
  };
  add_field(static_cast<uint32_t>(static_cast<int>(date.year())), 4, '-');
  add_field(static_cast<unsigned>(date.month()), 2, '-');
  add_field(static_cast<unsigned>(date.day()), 2, 'T');
  add_field(seconds / 3600, 2, ':');
  add_field(seconds / 60 % 60, 2, ':');
  add_field(seconds % 60, 2, '.');
  add_field(static_cast<uint32_t>(since % 1s / 1ns), 9, 'Z');
}

void LineBuffer::add_escaped(std::string_view text) {
  for (;;) {
    size_t plain = 0;
    while (plain < text.size() && stands_for_itself_in_json[static_cast<uint8_t>(text[plain])]) ++plain;
    add(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) return;

    const auto byte = static_cast<uint8_t>(text[0]);
    const size_t size = byte >= 0x80 ? multibyte_size(text) : 1;
    if (byte >= 0x80) {
      add(size == 0 ? "\\ufffd" : text.substr(0, size));
    } else if (byte == '"' || byte == '\\') {
      add('\\');
      add(text[0]);
    } else {
      constexpr std::string_view digits = "0123456789abcdef";
      add("\\u00");
      add(digits[byte / 16U]);
      add(digits[byte % 16U]);
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
}

}  // namespace rollcall
