#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/config/block_parser.hpp"

namespace rollcall::config {

/// The malformed uses of a directive that CoreDNS accepts. Rollcall must start with them too, and warns where it
/// ignores something.
struct Leniency {
  /// An option's name, and how many arguments it takes.
  using Arities = std::map<std::string_view, size_t>;

  /// After one of these options and its arguments, another option may follow on the same line.
  Arities chained_options = {};
  /// After one of these options and its arguments, the rest of the line is ignored.
  Arities options_with_surplus = {};
  /// Reduces several lines of the directive in one server block to the single line that has their effect.
  Directive (*merge)(Lines) = nullptr;
  /// Makes Directive::tolerate() on the directive's own line an error.
  bool is_strict = false;
};

// These are for Leniency::merge.

/// Returns `kept`, which is one of `lines`, and warns that the others are ignored.
Directive keep_only(Lines lines, Line kept);
Directive keep_first(Lines lines);
/// Joins the lines' arguments and options, so that later values override earlier ones.
Directive merge_options(Lines lines);

/// Rewrites the block's lines of `directive` into the regular form that its plugin parses. Whatever is ignored, now or
/// during parsing, adds to `warnings`.
void normalize(corefile::ServerBlock& block, std::string_view directive, const Leniency& leniency,
               const std::shared_ptr<std::vector<std::string>>& warnings);

}  // namespace rollcall::config
