#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "dns/pipeline/exchange.hpp"
#include "plugins/common/pattern.hpp"

namespace rollcall::dns {

/// An expression about a query, in the subset of the Expr language that is used with `view` and `template`.
class Expression {
 public:
  using Scalar = std::variant<bool, int64_t, std::string>;
  using List = std::vector<Scalar>;
  using Value = std::variant<bool, int64_t, std::string, List>;

  /// The names that an expression may use in addition to the built-in functions.
  struct Names {
    std::vector<std::string> variables;
    /// Whether the expression may call the function `group()`, which only `template` provides.
    bool has_group;
  };

  struct Context {
    const Question& question;
    const Exchange& exchange;
    const SocketAddress& listener;
    /// The variables' values, in the order of Names::variables.
    std::span<const Value> variables = {};
    /// The regular expression and its matched groups, which group() reads.
    const Pattern* pattern = nullptr;
    std::span<const std::string_view> groups = {};
  };

  /// The state of one evaluation.
  struct Frame {
    const Context& context;
    /// The current list item, which `#` refers to.
    const Scalar* item = nullptr;
    /// Nested predicates could take exponential time, so their evaluations are counted and limited.
    int predicate_runs = 0;
  };
  using Evaluate = std::function<Value(Frame&)>;

  /// Throws InputError, naming what is not supported.
  explicit Expression(std::string_view text, const Names& names = {{}, false});

  /// Throws InputError if a function fails, or a value has the wrong type.
  Value evaluate(const Context& context) const;
  /// Returns whether the expression is true. An evaluation error counts as false.
  bool holds(const Context& context) const;
  /// Mistakes in the expression that CoreDNS accepts at start-up.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Returns whether `name` is valid for a variable, and is not a keyword or a function.
  static bool is_free_name(const std::string& name);
  /// Converts a list to a string in Go's format, and leaves other values unchanged.
  static Scalar flatten(const Value& value);

 private:
  std::vector<std::string> warnings_;
  Evaluate evaluate_;
};

}  // namespace rollcall::dns
