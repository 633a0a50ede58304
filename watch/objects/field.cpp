#include "watch/objects/field.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "watch/objects/api_address.hpp"

namespace rollcall::watch {

Field::Field(const Json* tree, std::string path)
    : tree_(tree != nullptr && tree->is_null() ? nullptr : tree), path_(std::move(path)) {}

std::string Field::path_to(std::string_view name) const {
  if (path_.empty()) return std::string(name);
  std::string path(path_.size() + 1 + name.size(), '.');
  path_.copy(path.data(), path_.size());
  name.copy(path.data() + path_.size() + 1, name.size());
  return path;
}

Field Field::operator[](std::string_view name) const {
  if (present() && !is_mapping()) fail_type("a mapping");
  // Unknown fields are allowed, since they may be newer than this program. But one that differs only in case, such as
  // `clusterIp`, is surely a mistake.
  std::string_view misspelt;
  const auto note = [&](std::string_view key) {
    if (misspelt.empty() && std::ranges::equal(key, name, [](char a, char b) { return to_lower(a) == to_lower(b); }))
      misspelt = key;
  };
  if (tree_ != nullptr) {
    const auto& all = tree_->get_ref<const Json::object_t&>();
    if (const auto found = all.find(name); found != all.end()) return {&found->second, path_to(name)};
    for (const auto& [key, value] : all) note(key);
  }
  for (std::string_view rest = packed_.content; !rest.empty();) {
    const std::string_view key = PackedValue::take(rest).content;
    const PackedValue value = PackedValue::take(rest);
    if (key == name) return {value, path_to(name)};
    note(key);
  }
  if (!misspelt.empty()) throw FieldError(path_to(misspelt), "unknown field; did you mean " + quote(name) + "?");
  return {nullptr, path_to(name)};
}

std::vector<Field> Field::items() const {
  if (present() && !is_list()) fail_type("a list");
  std::vector<Field> result;
  const auto next_path = [&] { return path_ + "[" + std::to_string(result.size()) + "]"; };
  if (tree_ != nullptr) {
    result.reserve(tree_->size());
    for (const Json& item : *tree_) result.push_back({&item, next_path()});
  }
  for (std::string_view rest = packed_.content; !rest.empty();)
    result.push_back({PackedValue::take(rest), next_path()});
  return result;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  if (present() && !is_mapping()) fail_type("a mapping");
  std::vector<std::pair<std::string, Field>> result;
  if (tree_ != nullptr) {
    for (const auto& [key, value] : tree_->get_ref<const Json::object_t&>())
      result.emplace_back(key, Field(&value, path_to(key)));
  }
  for (std::string_view rest = packed_.content; !rest.empty();) {
    const std::string_view key = PackedValue::take(rest).content;
    result.emplace_back(key, Field(PackedValue::take(rest), path_to(key)));
  }
  return result;
}

const Field& Field::required() const {
  if (!present()) fail("is required");
  return *this;
}

Json Field::json() const {
  return required().tree_ != nullptr ? *tree_ : packed_.unpack();
}

bool Field::equals(const Json& other) const {
  return tree_ != nullptr ? *tree_ == other : present() && packed_.unpack() == other;
}

bool Field::is_mapping() const {
  return tree_ != nullptr ? tree_->is_object() : packed_.type == PackedValue::Type::mapping;
}

bool Field::is_list() const {
  return tree_ != nullptr ? tree_->is_array() : packed_.type == PackedValue::Type::list;
}

bool Field::is_text() const {
  return tree_ != nullptr ? tree_->is_string() : packed_.type == PackedValue::Type::text;
}

Json Field::plain_scalar() const {
  return !present() || is_mapping() || is_list() || is_text() ? Json() : json();
}

std::string_view Field::text(std::string_view fallback) const {
  if (!present()) return fallback;
  if (!is_text()) fail_type(is_mapping() || is_list() ? "text" : "text (put it in quotes)");
  const std::string_view value = tree_ != nullptr ? tree_->get_ref<const std::string&>() : packed_.content;
  return value.empty() ? fallback : value;
}

bool Field::flag(bool fallback) const {
  if (!present()) return fallback;
  const Json value = plain_scalar();
  if (!value.is_boolean()) fail_type("true or false");
  return value.get<bool>();
}

int Field::count(int fallback) const {
  if (!present()) return fallback;
  const Json value = plain_scalar();
  const double number = value.is_number() ? value.get<double>() : -1;
  if (number < 0 || number > INT32_MAX || number != std::floor(number)) fail_type("a whole number, 0 or more");
  return static_cast<int>(number);
}

int64_t Field::integer(int64_t fallback) const {
  if (!present()) return fallback;
  const Json value = plain_scalar();
  return value.is_number_integer() ? value.get<int64_t>() : count();
}

uint16_t Field::port() const {
  const Json value = plain_scalar();
  if (present() && (!value.is_number() || value < 1 || value > 65535)) fail_type("a port from 1 to 65535");
  return static_cast<uint16_t>(count());
}

Address Field::address() const {
  const auto parsed = parse_api_address(required().is_text() ? text() : "");
  if (!parsed) fail_type("an IP address");
  return *parsed;
}

std::optional<WallTime> Field::time() const {
  if (!present()) return std::nullopt;
  const auto parsed = parse_timestamp(text());
  if (!parsed) fail_type("a time such as 2006-01-02T15:04:05Z");
  return parsed;
}

Labels Field::labels() const {
  Labels result;
  for (const auto& [key, value] : members()) {
    if (!is_label_key(key)) value.fail("is not a valid label name");
    if (!is_label_value(value.text())) value.fail_type("at most 63 letters and digits, with - _ . between them");
    result.add(key, value.text());
  }
  return result;
}

Selector Field::selector() const {
  using enum Selector::Operator;
  Selector result;
  const Labels exact = (*this)["matchLabels"].labels();
  for (const auto& [key, value] : exact.pairs()) result.require({std::string(key), in, {std::string(value)}});

  for (const Field& expression : (*this)["matchExpressions"].items()) {
    const std::string_view name = expression["operator"].required().choice({"In", "NotIn", "Exists", "DoesNotExist"});
    const bool takes_values = name.ends_with("In");
    Selector::Requirement requirement{expression["key"].required().string()};
    requirement.op = takes_values ? (name == "In" ? in : not_in) : (name == "Exists" ? exists : does_not_exist);
    for (const Field& value : expression["values"].items()) requirement.values.push_back(value.string());
    if (takes_values == requirement.values.empty()) {
      expression["values"].fail((takes_values ? "is required for " : "must be empty for ") + std::string(name));
    }
    result.require(std::move(requirement));
  }
  return result;
}

std::string_view Field::choice(std::initializer_list<std::string_view> choices) const {
  const auto* const found = std::find(choices.begin(), choices.end(), text(*choices.begin()));
  if (found == choices.end()) fail_type("one of " + join({choices.begin(), choices.end()}, ", "));
  return *found;
}

void Field::fail_type(std::string_view expected) const {
  std::string found = is_list() ? "a list" : "a mapping";
  if (!is_list() && !is_mapping()) found = is_text() ? quote(text()) : plain_scalar().dump();
  fail("expected " + std::string(expected) + ", found " + found);
}

}  // namespace rollcall::watch
