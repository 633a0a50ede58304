#include "dns/wire/name.hpp"

#include <cstring>

#include "base/text.hpp"

namespace rollcall::dns {
namespace {

/// Whether a zone file gives `c` a meaning of its own.
constexpr bool is_special(char c) {
  return c == '.' || c == '\\' || c == '"' || c == '\'' || c == '(' || c == ')' || c == ';' || c == '@' || c == '$';
}

/// The bytes that need no escaping in presentation format.
constexpr auto is_plain_in_name = [] {
  std::array<bool, 256> table{};
  for (size_t byte = '!'; byte <= '~'; ++byte) table[byte] = !is_special(static_cast<char>(byte));
  return table;
}();

}  // namespace

std::optional<char> take_character(std::string_view& text) {
  const size_t size = text.front() == '\\' ? 2 : 1;
  if (text.size() < size) return std::nullopt;
  if (const char literal = text[size - 1]; size == 1 || !is_digit(literal)) {
    text.remove_prefix(size);
    return literal;
  }
  const auto byte = text.size() >= 4 ? parse_integer<uint8_t>(text.substr(1, 3)) : std::nullopt;
  if (!byte) return std::nullopt;
  text.remove_prefix(4);
  return static_cast<char>(*byte);
}

NameView NameView::at_start_of(std::string_view bytes) {
  size_t end = 0;
  while (bytes[end] != 0) end += 1U + static_cast<uint8_t>(bytes[end]);
  return NameView(bytes.substr(0, end + 1));
}

std::string NameView::to_text() const {
  return std::string(NameText(*this));
}

NameText::NameText(NameView name) {
  char* out = text_.data();
  const auto put = [&](int c) { *out++ = static_cast<char>(c); };
  if (name.is_root()) put('.');
  for (; !name.is_root(); name = name.parent()) {
    for (const char c : name.first_label()) {
      const auto byte = static_cast<uint8_t>(c);
      if (!is_plain_in_name[byte]) put('\\');
      if (byte > ' ' && byte <= '~') {
        put(c);
      } else {
        for (const int place : {100, 10, 1}) put('0' + byte / place % 10);
      }
    }
    put('.');
  }
  size_ = static_cast<size_t>(out - text_.data());
}

// Length bytes are at most 63, which is below 'A', so lower-casing the whole wire form does not change them.
Name::Name(NameView view) : wire_(to_lower(view.wire())) {}

std::optional<Name> Name::parse(std::string_view text) {
  NameBuffer buffer;
  return buffer.assign_text(text) ? std::optional(Name(buffer.view())) : std::nullopt;
}

bool NameBuffer::assign_text(std::string_view text) {
  clear();
  for (bool more = text != "."; more; more = !text.empty()) {
    std::array<char, max_label_size> label{};
    size_t size = 0;
    while (!text.empty() && text.front() != '.') {
      const auto next = take_character(text);
      if (!next || size == label.size()) return false;
      label[size++] = to_lower(*next);
    }
    if (!add_label({label.data(), size})) return false;
    if (!text.empty()) text.remove_prefix(1);
  }
  return end_with(NameView());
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

void NameBuffer::assign_folded(NameView name) {
  copy_in_lower_case(name.wire(), bytes_);
  size_ = name.size();
}

}  // namespace rollcall::dns
