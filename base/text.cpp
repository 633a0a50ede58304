#include "base/text.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "base/edit_distance.hpp"

namespace rollcall {

void copy_in_lower_case(std::string_view text, std::span<char> out) {
  char* const to = out.first(text.size()).data();
  constexpr size_t word_size = sizeof(uint64_t);
  if (text.size() < word_size) {
    std::transform(text.begin(), text.end(), to, [](char c) { return to_lower(c); });
    return;
  }

  // Every query's name passes through here, so we convert eight bytes at a time. Each addition sets a byte's top bit if
  // that byte is at least 'A', or greater than 'Z'.
  const auto fold_word = [&](size_t at) {
    constexpr uint64_t each = 0x0101010101010101;
    uint64_t word = 0;
    std::memcpy(&word, text.data() + at, word_size);
    const uint64_t ascii = word & 0x7f * each;
    const uint64_t from_a = ascii + (0x80 - 'A') * each;
    const uint64_t past_z = ascii + (0x7f - 'Z') * each;
    word |= (from_a & ~past_z & ~word & 0x80 * each) >> 2;
    std::memcpy(to + at, &word, word_size);
  };
  for (size_t at = 0; at + word_size < text.size(); at += word_size) fold_word(at);
  fold_word(text.size() - word_size);
}

std::string to_lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = to_lower(c);
  return result;
}

std::string to_upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c & ~0x20);
  }
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string result;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) result += separator;
    result += piece;
  }
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += c;
    }
  }
  return result;
}

bool natural_less(const std::string& a, const std::string& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

std::string quote(std::string_view text) {
  constexpr size_t longest = 300;  // Any DNS name is shown whole.
  return fmt::format("\"{}{}\"", printable(text.substr(0, longest)), text.size() > longest ? "..." : "");
}

std::string nearest(std::string_view name, const std::vector<std::string>& names) {
  std::string best;
  EditDistance edits(name);
  size_t least = edits.limit();
  for (const std::string& other : names) {
    if (name.size() >= other.size() + least || other.size() >= name.size() + least) continue;
    edits.truncate(0);
    for (size_t i = 0; i < other.size() && edits.lower_bound() < least; ++i) edits.append(other[i]);
    if (edits.distance() > 0 && edits.distance() < least) {
      least = edits.distance();
      best = other;
    }
  }
  return best;
}

}  // namespace rollcall
