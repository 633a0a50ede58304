#include "plugins/template/interpreter/record_template.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "plugins/template/interpreter/functions.hpp"

namespace rollcall::dns {
namespace {

using Scope = RecordTemplate::Scope;
using Step = RecordTemplate::Evaluate;

Step constant_step(TemplateValue value) {
  return [value = std::move(value)](Scope&) { return value; };
}

/// A recursive-descent parser that compiles a template into closures.
class TemplateParser {
 public:
  explicit TemplateParser(std::string_view text) : rest_(text) {}

  Step parse() {
    Step whole = read_body();
    if (!words_.empty()) refuse();
    return whole;
  }

 private:
  static constexpr int deepest = 50;

  [[noreturn]] void refuse() const { throw InputError("unsupported template action " + quote(action_)); }
  bool take(std::string_view word) {
    if (words_.empty() || words_.front() != word) return false;
    words_.pop_front();
    return true;
  }

  /// Splits the next action into `words_`, and returns the text before it.
  std::string advance() {
    const size_t open = std::min(rest_.find("{{"), rest_.size());
    std::string_view before = rest_.substr(0, open);
    rest_.remove_prefix(open);
    if (rest_.empty()) return std::string(before);
    const size_t close = rest_.find("}}", 2);
    if (close == std::string_view::npos) throw InputError("a {{ is never closed");
    action_ = rest_.substr(2, close - 2);
    rest_.remove_prefix(close + 2);
    if (action_.starts_with("- ")) {
      action_.remove_prefix(1);
      before = before.substr(0, before.find_last_not_of(" \t\n") + 1);
    }
    if (action_.ends_with(" -")) {
      action_.remove_suffix(1);
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    }
    action_ = trim(action_);
    if (action_.empty()) refuse();
    for (std::string_view left = action_.starts_with("/*") ? "" : action_; !left.empty();) {
      const bool is_quoted = left[0] == '"' || left[0] == '`';
      if (is_quoted && left.find(left[0], 1) == std::string_view::npos) refuse();
      words_.emplace_back(
          left.substr(0, is_quoted ? left.find(left[0], 1) + 1 : std::max<size_t>(left.find_first_of(" \t\n()|"), 1)));
      left = trim(left.substr(words_.back().size()));
    }
    return std::string(before);
  }

  /// Parses up to the end of the text, or up to an `else` or `end`, which is left in `words_`.
  Step read_body() {
    std::vector<Step> pieces;
    while (!rest_.empty()) {
      pieces.push_back(constant_step(advance()));
      if (words_.empty()) continue;
      if (words_.front() == "else" || words_.front() == "end") break;
      pieces.push_back(take("if") ? read_branches() : read_statement());
    }
    return [pieces](Scope& scope) {
      std::string text;
      for (const Step& piece : pieces) text += printed(piece(scope));
      return text;
    };
  }

  Step read_branches() {
    if (++depth_ > deepest) refuse();
    const Step condition = read_pipeline();
    if (!words_.empty()) refuse();
    const Step then = read_body();
    Step otherwise = constant_step(std::string());
    const bool has_else = take("else");
    const bool chains = has_else && take("if");
    if (has_else && !chains && !words_.empty()) refuse();
    if (has_else) otherwise = chains ? read_branches() : read_body();
    if (!chains && (!take("end") || !words_.empty())) throw InputError("an {{if}} has no {{end}}");
    --depth_;
    return [=](Scope& scope) { return is_true(condition(scope)) ? then(scope) : otherwise(scope); };
  }

  Step read_statement() {
    const bool assigns = words_.size() > 2 && words_[0].starts_with('$') && (words_[1] == ":=" || words_[1] == "=");
    const std::string variable = words_.front();
    if (assigns) words_.erase(words_.begin(), words_.begin() + 2);
    Step value = read_pipeline();
    if (!words_.empty()) refuse();
    if (!assigns) return value;
    variables_.insert(variable);
    return [variable, value](Scope& scope) {
      scope.variables[variable] = value(scope);
      return std::string();
    };
  }

  /// Each command's result is the last argument of the next.
  Step read_pipeline() {
    const int outer_depth = depth_;
    Step result;
    do {
      if (++depth_ > deepest) refuse();
      const TemplateFunction function = take_function();
      std::vector<Step> arguments;
      while (!words_.empty() && words_.front() != "|" && words_.front() != ")") arguments.push_back(read_argument());
      if (result) arguments.push_back(result);
      if (!function && arguments.size() != 1) refuse();
      result = function ? call(function, arguments) : arguments.front();
    } while (take("|"));
    depth_ = outer_depth;
    return result;
  }

  TemplateFunction take_function() {
    if (words_.empty()) refuse();
    const bool indexes = words_.front() == "index" && words_.size() > 1;
    TemplateFunction function = find_template_function(indexes ? "index " + words_[1] : words_.front());
    if (function) words_.erase(words_.begin(), words_.begin() + (indexes ? 2 : 1));
    return function;
  }

  static Step call(const TemplateFunction& function, const std::vector<Step>& arguments) {
    return [function, arguments](Scope& scope) {
      std::vector<TemplateValue> values;
      for (const Step& each : arguments) values.push_back(each(scope));
      return function(scope.values, values);
    };
  }

  Step read_argument() {
    if (take("(")) {
      Step inner = read_pipeline();
      if (!take(")")) refuse();
      return inner;
    }
    if (const TemplateFunction field = words_.front().starts_with('.') ? take_function() : nullptr)
      return call(field, {});
    const std::string word = words_.front();
    words_.pop_front();
    if (word[0] == '"' || word[0] == '`') return constant_step(word.substr(1, word.size() - 2));
    if (const auto number = parse_integer<int64_t>(word)) return constant_step(*number);
    if (word == "true" || word == "false") return constant_step(word == "true");
    if (!variables_.contains(word)) refuse();
    return [word](Scope& scope) { return scope.variables[word]; };
  }

  std::string_view rest_;
  std::string_view action_;
  std::deque<std::string> words_;
  std::set<std::string> variables_;
  int depth_ = 0;
};

}  // namespace

RecordTemplate::RecordTemplate(std::string_view text) : text_(text), whole_(TemplateParser(text).parse()) {}

std::string RecordTemplate::render(const Values& values) const {
  Scope scope{values};
  return printed(whole_(scope));
}

}  // namespace rollcall::dns
