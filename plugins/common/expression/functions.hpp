#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.hpp"
#include "plugins/common/expression/expression.hpp"

// The functions and operators of expressions. They throw InputError when they fail.
namespace rollcall::dns::expr {

using Value = Expression::Value;
using Scalar = Expression::Scalar;
using List = Expression::List;

struct Function {
  size_t arity;
  std::function<Value(const Expression::Context&, std::span<const Value> arguments)> call;
};

std::optional<Function> find_function(std::string_view name);

/// `sign` is a comparison, an arithmetic operator, or a word such as `contains`.
Value apply_operator(std::string_view sign, const Value& left, const Value& right);
/// A negative index counts from the end.
Value item_at(const Value& list, const Value& index);
Address to_address(const Value& value);

std::string to_string(const Value& value);
Value widen(const Scalar& scalar);
/// Fails for a list, since lists do not nest.
Scalar narrow(const Value& value);

[[noreturn]] void fail_for_type(const Value& value);

template <typename Wanted>
const Wanted& as(const Value& value) {
  if (!std::holds_alternative<Wanted>(value)) fail_for_type(value);
  return std::get<Wanted>(value);
}

}  // namespace rollcall::dns::expr
