#include "watch/objects/go_json.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace rollcall::watch {

std::string to_go_json(const Json& value) {
  // Keys are already sorted bytewise. These characters occur only inside strings.
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 5> escapes{
      {{"<", "\\u003c"}, {">", "\\u003e"}, {"&", "\\u0026"}, {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}}};
  const std::string plain = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::string text;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto* const escape =
        std::find_if(escapes.begin(), escapes.end(), [&](const auto& each) { return rest.starts_with(each.first); });
    text += escape == escapes.end() ? rest.substr(0, 1) : escape->second;
    rest.remove_prefix(escape == escapes.end() ? 1 : escape->first.size());
  }
  return text;
}

Json through_doubles(Json value) {
  if (value.is_structured()) {
    for (Json& child : value) child = through_doubles(std::move(child));
  } else if (value.is_number_integer() && std::abs(value.get<double>()) >= 0x1p53) {
    // Go prints the shortest digits that identify the double, and pads them with zeros.
    std::array<char, 32> buffer{};
    char* const end =
        std::to_chars(buffer.begin(), buffer.end(), value.get<double>(), std::chars_format::scientific).ptr;
    const auto parts = split({buffer.data(), end}, "e+");
    std::string digits(parts[0]);
    std::erase(digits, '.');
    digits.resize((digits.starts_with('-') ? 2 : 1) + parse_integer<size_t>(parts[1]).value(), '0');
    return Json::parse(digits);
  }
  return value;
}

std::string name_hash(std::string_view bytes) {
  uint32_t hash = 2166136261;
  for (const char byte : bytes) hash = hash * 16777619 ^ static_cast<uint8_t>(byte);
  std::string text = std::to_string(hash);
  for (char& digit : text) digit = "456789bcdf"[digit - '0'];
  return text;
}

}  // namespace rollcall::watch
