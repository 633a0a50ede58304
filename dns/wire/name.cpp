#include "dns/wire/name.hpp"

#include <cstring>

#include <fmt/core.h>

#include "base/text.hpp"

namespace rollcall::dns {
namespace {

/// Takes `\DDD` or `\X` off the front of `text`.
std::optional<char> take_escape(std::string_view& text) {
  if (text.size() < 2) return std::nullopt;
  if (!is_digit(text[1])) {
    const char literal = text[1];
    text.remove_prefix(2);
    return literal;
  }
  const auto byte = text.size() >= 4 ? parse_integer<uint8_t>(text.substr(1, 3)) : std::nullopt;
  if (!byte) return std::nullopt;
  text.remove_prefix(4);
  return static_cast<char>(*byte);
}

}  // namespace

NameView NameView::at_start_of(std::string_view bytes) {
  size_t end = 0;
  while (bytes[end] != 0) end += 1U + static_cast<uint8_t>(bytes[end]);
  return NameView(bytes.substr(0, end + 1));
}

std::string NameView::to_text() const {
  if (is_root()) return ".";
  std::string text;
  for (NameView rest = *this; !rest.is_root(); rest = rest.parent()) {
    for (const char c : rest.first_label()) {
      const auto byte = static_cast<uint8_t>(c);
      if (byte <= ' ' || byte > '~') {
        text += fmt::format("\\{:03}", byte);
        continue;
      }
      if (std::string_view(".\\\"'();@$").find(c) != std::string_view::npos) text += '\\';
      text += c;
    }
    text += '.';
  }
  return text;
}

// Length bytes are at most 63, below 'A', so folding the whole wire form leaves them alone.
Name::Name(NameView view) : wire_(to_lower(view.wire())) {}

std::optional<Name> Name::parse(std::string_view text) {
  if (text == ".") return Name();
  NameBuffer buffer;
  do {
    std::string label;
    while (!text.empty() && text.front() != '.') {
      if (text.front() == '\\') {
        const auto escaped = take_escape(text);
        if (!escaped) return std::nullopt;
        label += *escaped;
      } else {
        label += text.front();
        text.remove_prefix(1);
      }
    }
    if (!buffer.add_label(label)) return std::nullopt;
    if (!text.empty()) text.remove_prefix(1);
  } while (!text.empty());
  buffer.end_with(NameView());
  return Name(buffer.view());
}

bool NameBuffer::add_label(std::string_view label) {
  if (label.empty() || label.size() > max_label_size || size_ + 1 + label.size() >= max_name_size) return false;
  bytes_[size_] = static_cast<char>(label.size());
  std::memcpy(&bytes_[size_ + 1], label.data(), label.size());
  size_ += 1 + label.size();
  return true;
}

bool NameBuffer::end_with(NameView suffix) {
  if (size_ + suffix.size() > max_name_size) return false;
  std::memcpy(&bytes_[size_], suffix.wire().data(), suffix.size());
  size_ += suffix.size();
  return true;
}

void NameBuffer::fold_case() {
  const size_t size = size_;  // A local, so that the compiler can tell that the stores below leave it alone.
  for (size_t i = 0; i < size; ++i) bytes_[i] = to_lower(bytes_[i]);
}

}  // namespace rollcall::dns
