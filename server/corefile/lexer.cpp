#include "server/corefile/lexer.hpp"

#include <algorithm>
#include <utility>

namespace rollcall::corefile {
namespace {

/// CoreDNS treats a no-break space as white space. They appear in text that was pasted from web pages.
constexpr std::string_view no_break_space = "\u00a0";

size_t blank_size(std::string_view text) {
  if (text.starts_with(no_break_space)) return no_break_space.size();
  return std::string_view(" \t\r\n\v\f").find(text.front()) == std::string_view::npos ? 0 : 1;
}

void substitute(std::string& text, std::string_view open, std::string_view close, const Environment& environment) {
  for (size_t start = text.find(open); start != std::string::npos; start = text.find(open, start)) {
    const size_t end = text.find(close, start + open.size());
    if (end == std::string::npos) return;
    const std::string value = environment.get(text.substr(start + open.size(), end - start - open.size()));
    text.replace(start, end + close.size() - start, value);
    start += value.size();
  }
}

/// A backslash escapes a quote and nothing else, so regular expressions pass unchanged.
std::string take_quoted(std::string_view& text, const Place& place) {
  std::string word;
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') {
      text.remove_prefix(i + 1);
      return word;
    }
    if (text[i] == '\\' && i + 1 < text.size() && text[++i] != '"') word += '\\';
    word += text[i];
  }
  throw InputError(place, "this quote is never closed");
}

std::string take_bare(std::string_view& text) {
  std::string word;
  for (; !text.empty() && text.front() != '#' && blank_size(text) == 0; text.remove_prefix(1)) word += text.front();
  return word;
}

}  // namespace

std::vector<Token> tokenize(std::string_view text, const std::string& file, const Environment& environment) {
  std::vector<Token> tokens;
  int line = 1;
  bool starts_line = true;
  while (!text.empty()) {
    if (text.front() == '#') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (const size_t blank = blank_size(text); blank > 0) {
      if (text.front() == '\n') {
        ++line;
        starts_line = true;
      }
      text.remove_prefix(blank);
    } else {
      Token token{"", {file, line}, starts_line, text.front() == '"'};
      token.text = token.quoted ? take_quoted(text, token.place) : take_bare(text);
      line += static_cast<int>(std::count(token.text.begin(), token.text.end(), '\n'));
      substitute(token.text, "{%", "%}", environment);
      substitute(token.text, "{$", "}", environment);
      if (token.text.empty() && !token.quoted) continue;  // An unset variable.
      starts_line = false;
      tokens.push_back(std::move(token));
    }
  }
  return tokens;
}

}  // namespace rollcall::corefile
