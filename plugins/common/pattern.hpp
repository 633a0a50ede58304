#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

namespace re2 {
class RE2;
}

namespace rollcall::dns {

/// A regular expression in Go's syntax, which matches in linear time.
class Pattern {
 public:
  static constexpr size_t max_groups = 32;
  /// The whole match, then each group.
  using Groups = std::array<std::string_view, max_groups>;

  /// Throws InputError.
  explicit Pattern(const std::string& text);

  /// Finds a match anywhere in `text`.
  std::optional<Groups> search(std::string_view text) const;
  const std::string& text() const;
  /// The count includes the whole match. Groups beyond `max_groups` still match, but are not captured.
  size_t group_count() const;
  bool has_uncaptured_groups() const;
  std::optional<size_t> group_named(const std::string& name) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace rollcall::dns
