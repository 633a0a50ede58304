#include "plugins/common/pattern.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::dns {

Pattern::Pattern(const std::string& text) : compiled_(std::make_shared<const RE2>(text, RE2::Quiet)) {
  if (!compiled_->ok()) throw InputError(quote(text) + " is not a regular expression: " + compiled_->error());
}

std::optional<Pattern::Groups> Pattern::search(std::string_view text) const {
  std::array<re2::StringPiece, max_groups> pieces;
  // Debian 13's Abseil has a string_view of its own.
  const re2::StringPiece subject(text.data(), text.size());
  if (!compiled_->Match(subject, 0, text.size(), RE2::UNANCHORED, pieces.data(), static_cast<int>(group_count())))
    return std::nullopt;
  Groups groups;
  for (size_t i = 0; i < group_count(); ++i) groups[i] = {pieces[i].data(), pieces[i].size()};
  return groups;
}

const std::string& Pattern::text() const {
  return compiled_->pattern();
}

size_t Pattern::group_count() const {
  return std::min(static_cast<size_t>(compiled_->NumberOfCapturingGroups()) + 1, max_groups);
}

bool Pattern::has_uncaptured_groups() const {
  return static_cast<size_t>(compiled_->NumberOfCapturingGroups()) >= max_groups;
}

std::optional<size_t> Pattern::group_named(const std::string& name) const {
  const auto& names = compiled_->NamedCapturingGroups();
  return names.contains(name) ? std::optional<size_t>(names.at(name)) : std::nullopt;
}

}  // namespace rollcall::dns
