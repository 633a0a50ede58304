#include "plugins/tsig/key_file.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/base64.hpp"
#include "base/text.hpp"

namespace rollcall::dns {
namespace {

class KeyFileParser {
 public:
  KeyFileParser(std::string_view text, const std::string& path) : rest_(text), place_{path, 1} {}

  std::vector<KeyStatement> read_all() {
    std::vector<KeyStatement> keys;
    for (skip_filler(); !rest_.empty(); skip_filler()) keys.push_back(read_key());
    if (keys.empty()) throw InputError({place_.file}, "there is no key statement");
    return keys;
  }

 private:
  KeyStatement read_key() {
    const Place start = place_;
    if (to_lower(take_word()) != "key")
      fail(R"(expected a statement such as: key "NAME" { algorithm hmac-sha256; secret "BASE64"; };)");
    const std::string_view name = take_word();
    if (!take('{')) fail("expected { after the key's name");

    std::optional<std::string_view> secret;
    std::optional<std::string_view> algorithm;
    while (!take('}')) {
      if (rest_.empty()) throw InputError(start, "this key has no closing }");
      const std::string field = to_lower(take_word());
      if (field != "secret" && field != "algorithm") fail("expected algorithm, secret or }");
      std::optional<std::string_view>& value = field == "secret" ? secret : algorithm;
      if (value) fail("the key has a second " + field);
      if (value.emplace(take_word()).empty()) fail(field + " needs a value");
    }
    if (!secret) throw InputError(start, "this key has no secret");
    KeyStatement key = parse_key(start, name, *secret);
    key.algorithm = algorithm.value_or("");
    return key;
  }

  bool take(char mark) {
    skip_filler();
    if (!rest_.starts_with(mark)) return false;
    advance(1);
    return true;
  }

  /// Returns an empty word at a brace or at the end of the file.
  std::string_view take_word() {
    skip_filler();
    if (!rest_.starts_with('"')) return advance(rest_.find_first_of(" \t\r\n;{}\"#"));
    const size_t end = rest_.find('"', 1);
    if (end == std::string_view::npos) fail("a quote is not closed");
    return advance(end + 1).substr(1, end - 1);
  }

  /// Skips white space, comments and semicolons. As in CoreDNS, the semicolons are optional.
  void skip_filler() {
    for (;;) {
      advance(rest_.find_first_not_of(" \t\r\n;"));
      if (rest_.starts_with('#') || rest_.starts_with("//")) {
        advance(rest_.find('\n'));
      } else if (rest_.starts_with("/*")) {
        const size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) fail("a comment is not closed");
        advance(end + 2);
      } else {
        return;
      }
    }
  }

  std::string_view advance(size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    rest_.remove_prefix(passed.size());
    place_.line += static_cast<int>(std::ranges::count(passed, '\n'));
    return passed;
  }

  [[noreturn]] void fail(const std::string& cause) const { throw InputError(place_, cause); }

  std::string_view rest_;
  Place place_;
};

}  // namespace

std::vector<KeyStatement> parse_key_file(std::string_view text, const std::string& path) {
  return KeyFileParser(text, path).read_all();
}

KeyStatement parse_key(const Place& place, std::string_view name, std::string_view secret) {
  // Typographic quotes are refused, because they would become part of the name and no client would match it.
  const bool is_plain = std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~' && c != '\''; });
  const auto parsed = is_plain && !name.empty() ? Name::parse(name) : std::nullopt;
  if (!parsed) throw InputError(place, "the key's name is not a domain name; put it in straight double quotes or none");
  std::string bytes = from_base64(secret).value_or("");
  if (bytes.empty()) throw InputError(place, "the key's secret is empty, or is not Base64 with its padding");
  return {place, *parsed, std::move(bytes)};
}

}  // namespace rollcall::dns
