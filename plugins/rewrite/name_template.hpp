#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dns/pipeline/exchange.hpp"
#include "plugins/common/pattern.hpp"

namespace rollcall::dns {

/// The new name of a `rewrite` rule with `metadata`: text with `{1}` for a group and `{plugin/label}` for metadata.
class NameTemplate {
 public:
  /// Throws InputError.
  NameTemplate(std::string_view text, const Pattern& pattern);

  /// Nothing if a label is unset or empty. The result lies in the reply's memory.
  std::optional<std::string_view> expand(const Pattern::Groups& groups, Exchange& exchange) const;

 private:
  /// Plain text, and then a group or a label, if there is one.
  struct Piece {
    std::string text;
    std::optional<size_t> group = {};
    std::string label = {};
  };

  std::vector<Piece> pieces_;
};

}  // namespace rollcall::dns
