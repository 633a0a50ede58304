#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dns/pipeline/exchange.hpp"
#include "plugins/common/pattern.hpp"

namespace rollcall::dns {

/// The replacement name of a `rewrite` rule with `metadata`. In it, `{1}` is a regex group and `{plugin/label}` is a
/// metadata label.
class NameTemplate {
 public:
  /// Throws InputError.
  NameTemplate(std::string_view text, const Pattern& pattern);

  /// Returns nothing if a label is unset or empty. The result is stored in the reply's memory.
  std::optional<std::string_view> expand(const Pattern::Groups& groups, Exchange& exchange) const;

 private:
  /// Literal text, optionally followed by a group or a label.
  struct Piece {
    std::string text;
    std::optional<size_t> group = {};
    std::string label = {};
  };

  std::vector<Piece> pieces_;
};

}  // namespace rollcall::dns
