#pragma once

#include "plugins/common/pattern.hpp"
#include "server/corefile/directive.hpp"

namespace rollcall::comparison {

/// Runs a `rewrite` rule backwards, to find the names that it acts on.
class RewrittenNames {
 public:
  /// Returns nothing for a rule that does not match on the query's name. Throws InputError.
  static std::optional<RewrittenNames> read(const corefile::Directive& line);

  /// Some name that the rule matches, if one can be made up.
  std::optional<dns::Name> sample() const { return matching({}); }
  /// A name that the rule turns into `target`, if there is one.
  std::optional<dns::Name> source_of(const dns::Name& target) const;

 private:
  /// `from` is a regex, and `to` may name its groups as in `{1}`.
  RewrittenNames(const std::string& from, std::string_view to);

  std::optional<dns::Name> matching(const std::map<size_t, std::string>& groups) const;

  dns::Pattern from_;
  /// For each capture group of `to_`, the number of the group of `from_` that it copies.
  std::vector<size_t> numbers_;
  std::optional<dns::Pattern> to_;
};

}  // namespace rollcall::comparison
