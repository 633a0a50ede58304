#pragma once

#include <variant>

#include "dns/pipeline/exchange.hpp"
#include "plugins/common/pattern.hpp"

namespace rollcall::dns {

/// A record in zone-file syntax that contains Go template actions. Fields, pipelines, variables, `if` and the common
/// functions are supported.
class RecordTemplate {
 public:
  using Value = std::variant<bool, int64_t, std::string>;
  struct Values {
    std::string_view name;
    std::string zone;
    std::string klass;
    std::string type;
    const Exchange& exchange;
    const Pattern& pattern;
    const Pattern::Groups& groups;
    /// The variables that the `var` option has set.
    std::map<std::string, Value> variables = {};
  };

  struct Scope {
    const Values& values;
    std::map<std::string, Value> variables = {};
  };
  using Evaluate = std::function<Value(Scope&)>;

  /// Throws InputError, naming the action that is not supported.
  explicit RecordTemplate(std::string_view text);

  /// Throws InputError if a function fails.
  std::string render(const Values& values) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  Evaluate whole_;
};

}  // namespace rollcall::dns
