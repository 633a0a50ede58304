#include "watch/objects/field.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "watch/objects/api_address.hpp"

namespace rollcall::watch {

Field::Field(const Json& root) : Field(&root, "") {}

Field::Field(const Json* value, std::string path)
    : value_(value != nullptr && value->is_null() ? nullptr : value), path_(std::move(path)) {}

Field Field::operator[](std::string_view name) const {
  const std::string prefix = path_.empty() ? "" : path_ + ".";
  if (!present()) return {nullptr, prefix + std::string(name)};
  if (!value_->is_object()) fail_type("a mapping");
  if (const auto found = value_->find(name); found != value_->end()) return {&*found, prefix + std::string(name)};

  // Unknown fields are allowed, since they may be newer than this program. But one that differs only in case, such as
  // `clusterIp`, is surely a mistake.
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    if (key.size() == name.size() && to_lower(key) == to_lower(name)) {
      throw FieldError(prefix + key, "unknown field; did you mean " + quote(name) + "?");
    }
  }
  return {nullptr, prefix + std::string(name)};
}

std::vector<Field> Field::items() const {
  if (!present()) return {};
  if (!value_->is_array()) fail_type("a list");
  std::vector<Field> result;
  result.reserve(value_->size());
  for (const Json& item : *value_) result.push_back({&item, path_ + "[" + std::to_string(result.size()) + "]"});
  return result;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  if (!present()) return {};
  if (!value_->is_object()) fail_type("a mapping");
  std::vector<std::pair<std::string, Field>> result;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    result.emplace_back(key, Field(&value, path_ + "." + key));
  }
  return result;
}

const Field& Field::required() const {
  if (!present()) fail("is required");
  return *this;
}

bool Field::is_text() const {
  return present() && value_->is_string();
}

std::string_view Field::text(std::string_view fallback) const {
  if (!present()) return fallback;
  if (!is_text()) fail_type(value_->is_structured() ? "text" : "text (put it in quotes)");
  const std::string_view value = value_->get_ref<const std::string&>();
  return value.empty() ? fallback : value;
}

bool Field::flag(bool fallback) const {
  if (!present()) return fallback;
  if (!value_->is_boolean()) fail_type("true or false");
  return value_->get<bool>();
}

int Field::count(int fallback) const {
  if (!present()) return fallback;
  const double number = value_->is_number() ? value_->get<double>() : -1;
  if (number < 0 || number > INT32_MAX || number != std::floor(number)) fail_type("a whole number, 0 or more");
  return static_cast<int>(number);
}

int64_t Field::integer(int64_t fallback) const {
  if (!present()) return fallback;
  if (value_->is_number_integer()) return value_->get<int64_t>();
  return count();
}

uint16_t Field::port() const {
  if (present() && (!value_->is_number() || *value_ < 1 || *value_ > 65535)) fail_type("a port from 1 to 65535");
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
  std::string found = value_->is_array() ? "a list" : "a mapping";
  if (!value_->is_structured()) found = is_text() ? quote(value_->get_ref<const std::string&>()) : value_->dump();
  fail("expected " + std::string(expected) + ", found " + found);
}

}  // namespace rollcall::watch
