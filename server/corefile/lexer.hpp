#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace rollcall::corefile {

struct Token {
  std::string text;
  Place place;
  bool starts_line = false;
  bool quoted = false;

  /// Returns whether the token is `word` without quotes.
  bool is(std::string_view word) const { return !quoted && text == word; }
};

/// Splits a Corefile into tokens. It drops comments, honours double quotes, and substitutes the environment variables
/// `{$NAME}` and `{%NAME%}`. Throws InputError.
std::vector<Token> tokenize(std::string_view text, const std::string& file, const Environment& environment);

}  // namespace rollcall::corefile
