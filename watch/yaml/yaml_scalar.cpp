#include "watch/yaml/yaml_scalar.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/text.hpp"

namespace rollcall::watch {
namespace {

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

std::optional<Json> parse_number(std::string_view written) {
  if (written.substr(0, 1).find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::string text(written);
  std::erase(text, '_');
  const int sign = text.starts_with('-') ? -1 : 1;
  std::string_view digits = std::string_view(text).substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  if (digits.empty() || (!is_digit(digits[0]) && digits[0] != '.')) return std::nullopt;

  int base = digits.starts_with('0') ? 8 : 10;
  std::string_view whole = digits;
  for (const auto& [prefix, prefix_base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!digits.starts_with(prefix)) continue;
    base = prefix_base;
    whole.remove_prefix(2);
  }
  if (const auto integer = parse_integer<int64_t>(whole, base); integer && *integer >= 0) return sign * *integer;

  double real = 0;
  const auto result = std::from_chars(digits.data(), digits.data() + digits.size(), real);
  if (result.ec != std::errc{} || result.ptr != digits.data() + digits.size()) return std::nullopt;
  return sign * real;
}

Json parse_plain_scalar(std::string_view text) {
  if (is_any_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"})) return true;
  if (is_any_of(text, {"false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF"})) return false;
  auto number = parse_number(text);
  return number ? std::move(*number) : Json(std::string(text));
}

}  // namespace

void add_yaml_scalar(TreeBuilder& tree, std::string_view tag, std::string_view text, int line, size_t anchor) {
  const bool typed = tag == "?" || tag.ends_with(":int") || tag.ends_with(":bool") || tag.ends_with(":float");
  tree.value(typed && !tree.expects_key() ? parse_plain_scalar(text) : Json(std::string(text)), line, anchor);
}

}  // namespace rollcall::watch
