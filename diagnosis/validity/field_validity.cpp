// Rules that fields of many kinds share.
#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "diagnosis/validity/validity.hpp"
#include "watch/objects/quantity.hpp"

namespace rollcall::diagnosis {
namespace {

constexpr std::string_view label_form = "at most 63 letters and digits, with - _ . between them";

void check_key_text(std::string_view key, const std::string& path, Faults& faults) {
  if (!watch::is_label_key(key))
    faults.push_back({path, fmt::format("{} is not a key: {}, after an optional DOMAIN/", quote(key), label_form)});
}

}  // namespace

void require(const Field& field, Faults& faults) {
  if (!field.present() || field.equals("") || field.equals(watch::Json::array()))
    faults.push_back({field.path(), "is required"});
}

void check_range(const Field& field, int64_t least, int64_t most, Faults& faults) {
  if (!field.present() || (field.integer() >= least && field.integer() <= most)) return;
  faults.push_back({field.path(), most >= INT32_MAX && field.integer() < least
                                      ? fmt::format("must be at least {}", least)
                                      : fmt::format("must be from {} to {}", least, most)});
}

void check_object_name(const Field& name, Faults& faults) {
  if (!name.text().empty() && !watch::is_dns_subdomain(name.text()))
    faults.push_back(
        {name.path(), quote(name.text()) + " is not a name: lower-case letters and digits, with - and . between them"});
}

void check_port(const Field& number_or_name, Faults& faults) {
  if (!number_or_name.is_text()) return check_range(number_or_name, 1, UINT16_MAX, faults);
  const std::string_view text = number_or_name.text();
  const bool is_sound = text.size() <= 15 && watch::is_dns_label(text) && text.find("--") == std::string_view::npos &&
                        text.find_first_not_of("0123456789-") != std::string_view::npos;
  if (!text.empty() && !is_sound)
    faults.push_back(
        {number_or_name.path(),
         quote(text) + " is not a port's name: at most 15 lower-case letters, digits and dashes, with a letter"});
}

void check_label_key(const Field& key, Faults& faults) {
  check_key_text(key.text(), key.path(), faults);
}

void check_label_value(const Field& value, Faults& faults) {
  if (!watch::is_label_value(value.text()))
    faults.push_back({value.path(), fmt::format("{} is not a label's value: {}", quote(value.text()), label_form)});
}

void check_data_key(const Field& key, Faults& faults) {
  require(key, faults);
  if (to_lower(key.text()).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos)
    faults.push_back({key.path(), quote(key.text()) + " is not a key: letters, digits, - _ and ."});
}

void check_relative_path(const Field& path, Faults& faults) {
  if (path.text().starts_with('/') || std::ranges::count(split(path.text(), "/"), "..") > 0)
    faults.push_back({path.path(), "must be a relative path, without .."});
}

void check_labels(const Field& labels, Faults& faults) {
  for (const auto& [key, value] : labels.members()) {
    check_key_text(key, value.path(), faults);
    check_label_value(value, faults);
  }
}

void check_label_selector(const Field& selector, Faults& faults) {
  check_labels(selector["matchLabels"], faults);
  for (const Field& term : selector["matchExpressions"].items()) {
    check_label_key(term["key"], faults);
    for (const Field& value : term["values"].items()) check_label_value(value, faults);
    const std::string_view test = term["operator"].text();
    const bool compares = test == "In" || test == "NotIn";
    if (!compares && test != "Exists" && test != "DoesNotExist") {
      faults.push_back({term["operator"].path(), "must be In, NotIn, Exists or DoesNotExist"});
    } else if (compares == term["values"].items().empty()) {
      faults.push_back({term["values"].path(), "is required for In and NotIn, and only for those"});
    }
  }
}

void check_metadata(const Field& metadata, Faults& faults) {
  check_labels(metadata["labels"], faults);
  for (const auto& [key, value] : metadata["annotations"].members())
    check_key_text(to_lower(key), value.path(), faults);
}

std::optional<int64_t> amount_of(const Field& quantity) {
  if (!quantity.present()) return std::nullopt;
  return watch::parse_quantity(quantity.is_text() ? std::string(trim(quantity.text())) : quantity.json().dump());
}

}  // namespace rollcall::diagnosis
