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

/// The non-empty pieces between any of the `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// Spells out control characters, so that a user's text cannot forge a log line or drive a terminal.
std::string printable(std::string_view text);
/// `text` in double quotes, shortened if it would swamp a message.
std::string quote(std::string_view text);

/// Orders as people do: `web-2` before `web-10`.
bool natural_less(const std::string& a, const std::string& b);

/// The one of `names` that `name` is likely a misspelling of, or "".
std::string nearest(std::string_view name, const std::vector<std::string>& names);

/// The whole of `text` as a number, if it is one and fits.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

}  // namespace rollcall
