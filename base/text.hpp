#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rollcall {

constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
}
constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

/// `out` may be `text` itself.
void copy_in_lower_case(std::string_view text, std::span<char> out);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string_view trim(std::string_view text);

/// Splits `text` at any of the characters in `separators`, and drops empty pieces.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// Escapes control characters, so that a user's text cannot forge a log line or control a terminal.
std::string printable(std::string_view text);
/// Puts `text` in double quotes for a message, and shortens it if it is very long.
std::string quote(std::string_view text);

/// Compares numbers within the strings by value, so that `web-2` comes before `web-10`.
bool natural_less(const std::string& a, const std::string& b);

/// Returns the entry of `names` that `name` is probably a misspelling of, or "".
std::string nearest(std::string_view name, const std::vector<std::string>& names);

/// Parses all of `text` as an integer. Returns nothing if it is not one, or is out of range.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

}  // namespace rollcall
