#include "watch/objects/quantity.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace rollcall::watch {
namespace {

/// Holds 19 digits times the largest suffix, so that nothing is rounded on the way.
using Wide = __uint128_t;

struct Scale {
  int binary_exponent = 0;
  int decimal_exponent = 0;
};

std::optional<Scale> parse_suffix(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  if (const size_t at = std::string_view("num kMGTPE").find(suffix[0]); suffix.size() == 1 && suffix != " ")
    return at == std::string_view::npos ? std::nullopt : std::optional(Scale{0, 3 * (static_cast<int>(at) - 3)});
  if (const size_t at = std::string_view("KMGTPE").find(suffix[0]);
      at != std::string_view::npos && suffix.substr(1) == "i")
    return Scale{10 * (static_cast<int>(at) + 1), 0};
  if (to_lower(suffix[0]) != 'e') return std::nullopt;
  const auto exponent = parse_integer<int8_t>(suffix.substr(suffix[1] == '+' ? 2 : 1));
  return exponent ? std::optional(Scale{0, *exponent}) : std::nullopt;
}

}  // namespace

std::optional<int64_t> parse_quantity(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const size_t point = std::min(number.find('.'), number.size());
  const std::string_view fraction = number.substr(std::min(point + 1, number.size()));
  const auto digits = parse_integer<uint64_t>(std::string(number.substr(0, point)).append(fraction));
  const auto scale = parse_suffix(text.substr(number.size()));
  if (!digits || !scale) return std::nullopt;

  Wide value = Wide{*digits} << scale->binary_exponent;
  int exponent = scale->decimal_exponent - static_cast<int>(fraction.size());
  for (; exponent < 0; ++exponent) value = (value + 9) / 10;
  for (; exponent > 0 && value <= INT64_MAX; --exponent) value *= 10;
  return static_cast<int64_t>(std::min<Wide>(value, INT64_MAX));
}

}  // namespace rollcall::watch
