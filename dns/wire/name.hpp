#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rollcall::dns {

constexpr size_t max_label_size = 63;
constexpr size_t max_name_size = 255;

/// A non-owning view of a name in uncompressed wire format, such as `\3www\7example\0`. Names are compared byte by
/// byte, so names that are used for lookups must be in lower case.
class NameView {
 public:
  /// Makes the root name.
  constexpr NameView() = default;
  constexpr explicit NameView(std::string_view wire) : wire_(wire) {}
  /// Returns the name at the start of `bytes`, which must be well formed.
  static NameView at_start_of(std::string_view bytes);

  std::string_view wire() const { return wire_; }
  size_t size() const { return wire_.size(); }
  bool is_root() const { return wire_.size() == 1; }

  std::string_view first_label() const { return {wire_.data() + 1, static_cast<uint8_t>(wire_[0])}; }
  /// Must not be called on the root.
  NameView parent() const { return NameView(wire_.substr(1 + first_label().size())); }

  /// Whether this is `zone` or lies below it.
  bool is_within(NameView zone) const {
    if (zone.is_root()) return true;
    if (!wire_.ends_with(zone.wire_)) return false;
    // The zone's bytes may still begin in the middle of a label.
    size_t start = 0;
    while (start + zone.size() < size()) start += 1U + static_cast<uint8_t>(wire_[start]);
    return start + zone.size() == size();
  }

  /// Presentation format (RFC 1035 section 5.1) with the final dot. Anything but plain characters is escaped.
  std::string to_text() const;
  /// Like to_text(), without the final dot.
  std::string to_host_text() const { return to_text().erase(to_text().size() - 1); }

  friend bool operator==(NameView, NameView) = default;

 private:
  std::string_view wire_{"\0", 1};
};

/// NameView::to_text() without allocating.
class NameText {
 public:
  explicit NameText(NameView name);
  operator std::string_view() const { return {text_.data(), size_}; }

 private:
  std::array<char, 4 * max_name_size> text_;
  size_t size_ = 0;
};

/// A name that owns its bytes, for configuration and other slow paths.
class Name {
 public:
  Name() : Name(NameView()) {}
  /// Converts the name to lower case.
  explicit Name(NameView view);
  /// Parses presentation format, with or without the trailing dot, and converts it to lower case.
  static std::optional<Name> parse(std::string_view text);

  NameView view() const { return NameView(wire_); }
  operator NameView() const { return view(); }
  std::string to_text() const { return view().to_text(); }

  friend auto operator<=>(const Name&, const Name&) = default;

 private:
  std::string wire_;
};

/// Takes `X`, `\X` or `\DDD` off the front of `text`, which must not be empty.
std::optional<char> take_character(std::string_view& text);

/// A buffer for building a name without allocating.
class NameBuffer {
 public:
  /// These return false, and add nothing, if the label or the name would be too long.
  bool add_label(std::string_view label);
  bool end_with(NameView suffix);

  /// Parses `text` as Name::parse() does.
  bool assign_text(std::string_view text);

  void clear() { size_ = 0; }
  /// Stores `name` in lower case. `name` may point into this buffer.
  void assign_folded(NameView name);
  void fold_case() { assign_folded(view()); }
  /// The name is valid only after end_with().
  NameView view() const { return NameView({bytes_.data(), size_}); }

 private:
  std::array<char, max_name_size> bytes_;
  size_t size_ = 0;
};

}  // namespace rollcall::dns
