#pragma once

#include <variant>

#include "dns/pipeline/exchange.hpp"

namespace rollcall::dns {

/// A condition on a query, in the part of the Expr language that `view` is used with.
class Expression {
 public:
  struct Context {
    const Question& question;
    const Exchange& exchange;
    const SocketAddress& listener;
  };
  using Value = std::variant<bool, int64_t, std::string>;
  using Evaluate = std::function<Value(const Context&)>;

  /// Throws InputError, naming what is not supported.
  explicit Expression(std::string_view text);

  bool holds(const Context& context) const { return evaluate_(context) == Value(true); }

 private:
  Evaluate evaluate_;
};

}  // namespace rollcall::dns
