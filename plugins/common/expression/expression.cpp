#include "plugins/common/expression/expression.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "plugins/common/expression/functions.hpp"

namespace rollcall::dns::expr {
namespace {

using Frame = Expression::Frame;
using Evaluate = Expression::Evaluate;

constexpr std::array quantifiers{"any", "all", "none", "one", "count"};

bool is_word_character(char c) {
  return c == '_' || is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
}

struct Constant {
  Value value;
  Value operator()(Frame& /*frame*/) const { return value; }
};

/// Returns null unless `operand` is a string literal.
const std::string* string_literal(const Evaluate& operand) {
  const auto* constant = operand.target<Constant>();
  return constant != nullptr ? std::get_if<std::string>(&constant->value) : nullptr;
}

Evaluate negated(Evaluate inner) {
  return [inner = std::move(inner)](Frame& frame) { return !as<bool>(inner(frame)); };
}

Value quantify(std::string_view word, const List& items, const Evaluate& predicate, Frame& frame) {
  constexpr int max_runs = 10'000;
  const Scalar* const outer = frame.item;
  int64_t count = 0;
  for (const Scalar& item : items) {
    if (++frame.predicate_runs > max_runs) throw InputError("the expression takes too many steps");
    frame.item = &item;
    const bool holds = as<bool>(predicate(frame));
    count += holds ? 1 : 0;
    if (holds ? word == "any" || word == "none" : word == "all") break;
  }
  frame.item = outer;
  if (word == "count") return count;
  return word == "any" ? count > 0 : count == (word == "all" ? std::ssize(items) : word == "one" ? 1 : 0);
}

/// A recursive-descent parser that compiles an expression into closures.
class Parser {
 public:
  Parser(std::string_view text, const Expression::Names& names, std::vector<std::string>& warnings)
      : rest_(text), names_(names), warnings_(warnings) {
    if (text.size() > longest) throw InputError("the expression is longer than 16 KiB");
  }

  Evaluate parse() {
    Evaluate whole = read_conditional();
    if (!trim(rest_).empty()) refuse();
    return whole;
  }

 private:
  using Reader = Evaluate (Parser::*)();
  static constexpr size_t longest = 16 << 10;
  static constexpr int deepest = 100;

  [[noreturn]] void refuse() const {
    throw InputError(trim(rest_).empty() ? "the expression ends too early"
                                         : "unsupported expression at " + quote(trim(rest_)));
  }

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    const bool runs_on =
        is_word_character(token.back()) && rest_.size() > token.size() && is_word_character(rest_[token.size()]);
    if (!rest_.starts_with(token) || runs_on) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  /// Returns an empty string if none of the tokens comes next.
  std::string_view take_one_of(std::initializer_list<std::string_view> tokens) {
    for (const std::string_view token : tokens) {
      if (take(token)) return token;
    }
    return {};
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse();
  }

  std::optional<std::string> take_string_literal() {
    rest_ = trim(rest_);
    if (rest_.find_first_of("'\"`") != 0) return std::nullopt;
    std::string text;
    for (size_t i = 1; i < rest_.size(); ++i) {
      if (rest_[i] == rest_[0]) {
        rest_.remove_prefix(i + 1);
        return text;
      }
      // Any other escape keeps its backslash, because it may be meant for a regular expression.
      if (rest_[0] != '`' && rest_[i] == '\\' && rest_.find_first_of("\\'\"", i + 1) == i + 1) ++i;
      text += rest_[i];
    }
    throw InputError("a quote is never closed");
  }

  Evaluate read_nested(Reader read) {
    if (++depth_ > deepest) throw InputError("the expression is nested too deeply");
    Evaluate inner = (this->*read)();
    --depth_;
    return inner;
  }

  Evaluate read_conditional() {
    Evaluate condition = read_series(true, &Parser::read_conjunction);
    if (!take("?")) return condition;
    Evaluate then = read_nested(&Parser::read_conditional);
    expect(":");
    return [condition = std::move(condition), then = std::move(then),
            otherwise = read_nested(&Parser::read_conditional)](Frame& frame) {
      return as<bool>(condition(frame)) ? then(frame) : otherwise(frame);
    };
  }

  /// Parses operands joined by `||` if `decisive` is true, or by `&&` if it is false. Evaluation stops at the first
  /// operand that equals `decisive`.
  Evaluate read_series(bool decisive, Reader read_next) {
    std::vector<Evaluate> operands;
    do {
      operands.push_back((this->*read_next)());
    } while (decisive ? take("||") || take("or") : take("&&") || take("and"));
    if (operands.size() == 1) return std::move(operands.front());
    return [decisive, operands = std::move(operands)](Frame& frame) {
      return std::ranges::any_of(operands, [&](const Evaluate& each) { return as<bool>(each(frame)) == decisive; }) ==
             decisive;
    };
  }

  Evaluate read_conjunction() { return read_series(false, &Parser::read_comparison); }

  Evaluate read_comparison() {
    Evaluate left = read_sum();
    const bool is_negated = take("not");
    std::string_view sign = take_one_of({"in", "contains", "startsWith", "endsWith", "matches"});
    if (sign.empty() && is_negated) refuse();
    if (sign.empty()) sign = take_one_of({"==", "!=", "<=", ">=", "<", ">"});
    if (sign.empty()) return left;

    Evaluate test;
    if (sign == "matches") {
      const auto text = take_string_literal();
      if (!text) refuse();
      test = [left = std::move(left), pattern = Pattern(*text)](Frame& frame) {
        return pattern.search(as<std::string>(left(frame))).has_value();
      };
    } else {
      test = [sign, left = std::move(left), right = read_sum()](Frame& frame) {
        return apply_operator(sign, left(frame), right(frame));
      };
    }
    return is_negated ? negated(std::move(test)) : test;
  }

  /// Parses a left-associative series of operators that have the same precedence.
  Evaluate read_chain(std::initializer_list<std::string_view> signs, Reader read_next) {
    Evaluate first = (this->*read_next)();
    std::vector<std::pair<std::string_view, Evaluate>> steps;
    for (auto sign = take_one_of(signs); !sign.empty(); sign = take_one_of(signs))
      steps.emplace_back(sign, (this->*read_next)());
    if (steps.empty()) return first;
    return [first = std::move(first), steps = std::move(steps)](Frame& frame) {
      Value value = first(frame);
      for (const auto& step : steps) value = apply_operator(step.first, value, step.second(frame));
      return value;
    };
  }

  Evaluate read_sum() { return read_chain({"+", "-"}, &Parser::read_product); }
  Evaluate read_product() { return read_chain({"*", "%"}, &Parser::read_operand); }

  Evaluate read_operand() {
    if (take("!") || take("not")) return negated(read_nested(&Parser::read_operand));
    if (take("-")) {
      return [inner = read_nested(&Parser::read_operand)](Frame& frame) {
        return apply_operator("-", int64_t{0}, inner(frame));
      };
    }
    Evaluate primary = read_nested(&Parser::read_primary);
    if (!take("[")) return primary;
    Evaluate index = read_nested(&Parser::read_conditional);
    expect("]");
    return [list = std::move(primary), index = std::move(index)](Frame& frame) {
      return item_at(list(frame), index(frame));
    };
  }

  std::vector<Evaluate> read_items_until(std::string_view end) {
    std::vector<Evaluate> items;
    while (!take(end)) {
      items.push_back(read_conditional());
      if (take(",")) continue;
      expect(end);
      break;
    }
    return items;
  }

  Evaluate read_list() {
    return [items = read_items_until("]")](Frame& frame) {
      List list;
      list.reserve(items.size());
      for (const Evaluate& item : items) list.push_back(narrow(item(frame)));
      return list;
    };
  }

  Evaluate read_primary() {
    if (take("(")) {
      Evaluate inner = read_conditional();
      expect(")");
      return inner;
    }
    if (take("[")) return read_list();
    if (predicates_ > 0 && take("#")) return [](Frame& frame) { return widen(*frame.item); };
    if (const auto text = take_string_literal()) return Constant{*text};
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_word_character));
    if (word.empty()) refuse();
    rest_.remove_prefix(word.size());
    if (const auto number = parse_integer<int64_t>(word)) return Constant{*number};
    if (word == "true" || word == "false") return Constant{word == "true"};
    if (take("(")) return std::ranges::count(quantifiers, word) > 0 ? read_quantifier(word) : read_call(word);

    const auto variable = std::ranges::find(names_.variables, word);
    if (variable == names_.variables.end())
      throw InputError(quote(word) + " is neither a function, a variable, nor text in single quotes");
    return [index = static_cast<size_t>(variable - names_.variables.begin())](Frame& frame) {
      return frame.context.variables[index];
    };
  }

  Evaluate read_quantifier(const std::string& word) {
    Evaluate list = read_conditional();
    expect(",");
    const bool has_braces = take("{");
    ++predicates_;
    Evaluate predicate = read_conditional();
    --predicates_;
    if (has_braces) expect("}");
    expect(")");
    return [word, list = std::move(list), predicate = std::move(predicate)](Frame& frame) {
      return quantify(word, as<List>(list(frame)), predicate, frame);
    };
  }

  Evaluate read_call(const std::string& name) {
    const auto function = name != "group" || names_.has_group ? find_function(name) : std::nullopt;
    if (!function) throw InputError(quote(name) + " is not a supported function");
    std::vector<Evaluate> arguments = read_items_until(")");
    if (arguments.size() != function->arity)
      throw InputError(fmt::format("{} takes {} argument{}", name, function->arity, function->arity == 1 ? "" : "s"));

    // Most views call incidr() with a literal, so we parse its subnet once instead of for each query.
    if (const std::string* cidr = name == "incidr" ? string_literal(arguments[1]) : nullptr) {
      if (const auto subnet = Subnet::parse(*cidr)) {
        return [address = std::move(arguments[0]), subnet = *subnet](Frame& frame) {
          return subnet.contains(to_address(address(frame)));
        };
      }
      warnings_.push_back(quote(*cidr) + " is not a CIDR, so incidr always fails");
    }
    return [call = function->call, arguments = std::move(arguments)](Frame& frame) {
      std::array<Value, 3> values;
      for (size_t i = 0; i < arguments.size(); ++i) values.at(i) = arguments[i](frame);
      return call(frame.context, values);
    };
  }

  std::string_view rest_;
  const Expression::Names& names_;
  std::vector<std::string>& warnings_;
  int depth_ = 0;
  /// How many predicates enclose the current position. `#` is valid only inside one.
  int predicates_ = 0;
};

}  // namespace
}  // namespace rollcall::dns::expr

namespace rollcall::dns {

Expression::Expression(std::string_view text, const Names& names)
    : evaluate_(expr::Parser(text, names, warnings_).parse()) {}

Expression::Value Expression::evaluate(const Context& context) const {
  Frame frame{context};
  return evaluate_(frame);
}

bool Expression::holds(const Context& context) const {
  try {
    return evaluate(context) == Value(true);
  } catch (const InputError&) {
    return false;
  }
}

bool Expression::is_free_name(const std::string& name) {
  constexpr std::array keywords{"true", "false", "nil", "let",     "if",       "else",       "not",
                                "and",  "or",    "in",  "matches", "contains", "startsWith", "endsWith"};
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, expr::is_word_character) &&
         std::ranges::count(keywords, name) == 0 && std::ranges::count(expr::quantifiers, name) == 0 &&
         !expr::find_function(name);
}

Expression::Scalar Expression::flatten(const Value& value) {
  return std::holds_alternative<List>(value) ? Scalar(expr::to_string(value)) : expr::narrow(value);
}

}  // namespace rollcall::dns
