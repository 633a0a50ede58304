#include "watch/objects/labels.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace rollcall::watch {
namespace {

bool is_lower_alphanumeric(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z');
}

/// Letters and digits, with dashes allowed between them.
bool is_word(std::string_view text) {
  return !text.empty() && is_lower_alphanumeric(text.front()) && is_lower_alphanumeric(text.back()) &&
         std::all_of(text.begin(), text.end(), [](char c) { return is_lower_alphanumeric(c) || c == '-'; });
}

std::optional<Selector::Requirement> parse_requirement(std::string_view text) {
  using enum Selector::Operator;
  if (text.starts_with('!')) return {{std::string(trim(text.substr(1))), does_not_exist}};

  const size_t key_end = std::min(text.find_first_of(" \t=!("), text.size());
  const std::string key(text.substr(0, key_end));
  const std::string_view rest = trim(text.substr(key_end));
  if (rest.empty()) return {{key, exists}};

  for (const std::string_view sign : {"==", "!=", "="}) {
    if (rest.starts_with(sign))
      return {{key, sign == "!=" ? not_in : in, {std::string(trim(rest.substr(sign.size())))}}};
  }
  const size_t open = rest.find('(');
  const std::string_view word = trim(rest.substr(0, open));
  if (open == std::string_view::npos || !rest.ends_with(')') || (word != "in" && word != "notin")) return std::nullopt;
  Selector::Requirement requirement{key, word == "in" ? in : not_in};
  for (const auto value : split(rest.substr(open + 1, rest.size() - open - 2), ",")) {
    requirement.values.emplace_back(trim(value));
  }
  return requirement.values.empty() ? std::nullopt : std::optional(requirement);
}

}  // namespace

Labels::Labels(std::initializer_list<Pair> pairs) {
  for (const auto& [key, value] : pairs) add(key, value);
}

void Labels::add(std::string_view key, std::string_view value) {
  for (const std::string_view text : {key, value}) packed_.append(text.substr(0, text.find('\0'))).push_back('\0');
}

Labels::Pair Labels::take(std::string_view& packed) {
  const std::string_view key(packed.data());
  const std::string_view value(packed.data() + key.size() + 1);
  packed.remove_prefix(key.size() + value.size() + 2);
  return {key, value};
}

std::optional<std::string_view> Labels::find(std::string_view key) const {
  for (std::string_view rest = packed_; !rest.empty();) {
    if (const Pair pair = take(rest); pair.first == key) return pair.second;
  }
  return std::nullopt;
}

std::vector<Labels::Pair> Labels::pairs() const {
  std::vector<Pair> result;
  for (std::string_view rest = packed_; !rest.empty();) result.push_back(take(rest));
  return result;
}

bool Labels::include(const Labels& wanted) const {
  for (std::string_view rest = wanted.packed_; !rest.empty();) {
    if (const Pair pair = take(rest); find(pair.first) != pair.second) return false;
  }
  return true;
}

std::string Labels::to_string() const {
  std::vector<std::string> terms;
  for (const auto& [key, value] : pairs()) terms.push_back(std::string(key).append("=").append(value));
  return join(terms, ",");
}

Selector Selector::parse(std::string_view text) {
  Selector selector;
  for (std::string_view rest = trim(text); !rest.empty();) {
    size_t end = rest.find_first_of(",(");
    if (end != std::string_view::npos && rest[end] == '(') end = rest.find(',', rest.find(')'));
    const std::string_view term = trim(rest.substr(0, end));
    const auto requirement = parse_requirement(term);
    if (!requirement || !is_label_key(requirement->key) ||
        !std::all_of(requirement->values.begin(), requirement->values.end(), is_label_value)) {
      throw InputError(quote(term) + " is not a label requirement such as app=db, tier in (a,b) or !canary");
    }
    selector.require(*requirement);
    rest = end == std::string_view::npos ? "" : rest.substr(end + 1);
  }
  return selector;
}

bool Selector::matches(const Labels& labels) const {
  return std::all_of(requirements_.begin(), requirements_.end(), [&](const Requirement& requirement) {
    const auto value = labels.find(requirement.key);
    const auto& values = requirement.values;
    const bool found = value && (values.empty() || std::find(values.begin(), values.end(), *value) != values.end());
    return found == (requirement.op == Operator::in || requirement.op == Operator::exists);
  });
}

Labels Selector::required_labels() const {
  Labels labels;
  for (const auto& [key, op, values] : requirements_) {
    if (op == Operator::in && values.size() == 1 && !labels.find(key)) labels.add(key, values.front());
  }
  return labels;
}

std::string Selector::to_string() const {
  std::vector<std::string> terms;
  for (const auto& [key, op, values] : requirements_) {
    if (values.empty()) {
      terms.push_back((op == Operator::exists ? "" : "!") + key);
    } else if (values.size() == 1) {
      terms.push_back(key + (op == Operator::in ? "=" : "!=") + values[0]);
    } else {
      terms.push_back(key + (op == Operator::in ? " in (" : " notin (") + join(values, ",") + ")");
    }
  }
  return join(terms, ",");
}

bool is_label_key(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash != std::string_view::npos && !is_dns_subdomain(text.substr(0, slash))) return false;
  const std::string_view name = text.substr(slash + 1);
  return !name.empty() && is_label_value(name);
}

bool is_label_value(std::string_view text) {
  const auto is_alphanumeric = [](char c) { return is_lower_alphanumeric(to_lower(c)); };
  const auto is_allowed = [&](char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  return text.empty() || (text.size() <= 63 && is_alphanumeric(text.front()) && is_alphanumeric(text.back()) &&
                          std::ranges::all_of(text, is_allowed));
}

bool is_dns_label(std::string_view text) {
  return text.size() <= 63 && is_word(text);
}

bool is_dns_subdomain(std::string_view text) {
  if (text.size() > 253) return false;
  for (size_t dot = text.find('.'); dot != std::string_view::npos; dot = text.find('.')) {
    if (!is_word(text.substr(0, dot))) return false;
    text.remove_prefix(dot + 1);
  }
  return is_word(text);
}

}  // namespace rollcall::watch
