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

/// A formula about a query, in the part of the Expr language that `view` and `template` are used with.
class Expression {
 public:
  using Scalar = std::variant<bool, int64_t, std::string>;
  using List = std::vector<Scalar>;
  using Value = std::variant<bool, int64_t, std::string, List>;

  /// The names that an expression may use, beyond those that all may.
  struct Names {
    std::vector<std::string> variables;
    bool has_group;
  };

  struct Context {
    const Question& question;
    const Exchange& exchange;
    const SocketAddress& listener;
    /// In the order of Names::variables.
    std::span<const Value> variables = {};
    /// What group() reads.
    const Pattern* pattern = nullptr;
    std::span<const std::string_view> groups = {};
  };

  /// One evaluation.
  struct Frame {
    const Context& context;
    /// What `#` stands for.
    const Scalar* item = nullptr;
    /// Predicates can be nested, so their runs are bounded.
    int predicate_runs = 0;
  };
  using Evaluate = std::function<Value(Frame&)>;

  /// Throws InputError, naming what is not supported.
  explicit Expression(std::string_view text, const Names& names = {{}, false});

  /// Throws InputError if a function fails, or a value has the wrong type.
  Value evaluate(const Context& context) const;
  /// Whether it is true. It is not if it fails.
  bool holds(const Context& context) const;
  /// Faults that CoreDNS starts with.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Whether a variable may have this name.
  static bool is_free_name(const std::string& name);
  /// A list becomes text, as Go prints it.
  static Scalar flatten(const Value& value);

 private:
  std::vector<std::string> warnings_;
  Evaluate evaluate_;
};

}  // namespace rollcall::dns
