#include "diagnosis/validity/schema.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "watch/objects/quantity.hpp"

namespace rollcall::diagnosis {
namespace {

constexpr std::string_view api_schema =
#include "diagnosis/validity/api_schema.txt"
    ;

constexpr std::string_view later_api_schema =
#include "diagnosis/validity/later_api_schema.txt"
    ;

/// Returns why `value` does not have the scalar type `type`, or "".
std::string mismatch(const watch::Json& value, std::string_view type) {
  const bool is_whole = value.is_number() && value.get<double>() == std::floor(value.get<double>());
  if (type == "boolean") return value.is_boolean() ? "" : "must be true or false, without quotes";
  if (type == "integer") return is_whole ? "" : "must be a whole number, without quotes";
  if (type == "port") return is_whole || value.is_string() ? "" : "must be a whole number or a name";
  if (type == "quantity" && value.is_number()) return "";
  if (!value.is_string()) return value.is_structured() ? "must be text" : "must be text; put it in quotes";

  const auto& text = value.get_ref<const std::string&>();
  if (type == "quantity" && !watch::parse_quantity(trim(text)))
    return quote(text) + " is not a quantity such as 500m or 2Gi";
  const auto choices = split(type, "|");
  if (!type.starts_with('|') || text.empty() || std::ranges::count(choices, text) > 0) return "";
  return fmt::format("{} is not one of {}", quote(text), join({choices.begin(), choices.end()}, ", "));
}

/// Returns the field that `name` is probably a misspelling of, or "".
std::string meant_by(const std::string& name, const std::map<std::string_view, std::string_view>& fields) {
  std::vector<std::string> names;
  for (const auto& [known, type] : fields) {
    if (to_lower(known) == to_lower(name)) return std::string(known);
    names.emplace_back(known);
  }
  return nearest(name, names);
}

/// Whether a value that is not among a field's choices may be one that a later release adds.
bool may_be_new_choice(const watch::Json& value, std::string_view type) {
  if (!type.starts_with('|') || !value.is_string()) return false;
  std::map<std::string_view, std::string_view> choices;
  for (const std::string_view choice : split(type, "|")) choices[choice] = {};
  return meant_by(value.get<std::string>(), choices).empty();
}

}  // namespace

Schema::Schema() {
  std::vector<std::string_view> lines = split(api_schema, "\n");
  std::ranges::copy(split(later_api_schema, "\n"), std::back_inserter(lines));
  for (const std::string_view line : lines) {
    const auto words = split(line, " ");
    Fields& fields = types_[words.front()];
    for (const std::string_view word : std::span(words).subspan(1))
      fields.insert_or_assign(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  }
}

std::vector<Schema::Fault> Schema::check(const watch::Field& root) const {
  const std::string kind = root["kind"].string();
  const auto group = types_.find(root["apiVersion"].text());
  if (group == types_.end()) return {};
  std::vector<Fault> faults;
  if (const auto type = group->second.find(kind); type != group->second.end()) {
    std::vector<const Fields*> outer;
    check_value(root, type->second, outer, faults);
  } else {
    const std::string meant = meant_by(kind, group->second);
    faults.push_back({"kind",
                      fmt::format("{} has no kind {}{}", group->first, quote(kind),
                                  meant.empty() ? "" : "; did you mean " + meant + "?"),
                      meant.empty()});
  }
  return faults;
}

void Schema::check_value(const watch::Field& value, std::string_view type, std::vector<const Fields*>& outer,
                         std::vector<Fault>& faults) const {
  if (!value.present() || type == "any" || (type == "string" && value.is_text())) return;
  const auto fields = types_.find(type);
  if (type.starts_with("[]")) {
    if (!value.is_list()) return faults.push_back({value.path(), "must be a list"});
    for (const watch::Field& item : value.items()) check_value(item, type.substr(2), outer, faults);
  } else if (fields != types_.end() || type.starts_with("{}")) {
    if (!value.is_mapping()) return faults.push_back({value.path(), "must be a mapping"});
    for (const auto& [key, member] : value.members()) {
      if (fields == types_.end()) {
        check_value(member, type.substr(2), outer, faults);
      } else if (const auto field = fields->second.find(key); field != fields->second.end()) {
        outer.push_back(&fields->second);
        check_value(member, field->second, outer, faults);
        outer.pop_back();
      } else {
        faults.push_back(describe_unknown(key, fields->second, member.path(), outer));
      }
    }
  } else if (std::string cause = mismatch(value.json(), type); !cause.empty()) {
    faults.push_back({value.path(), std::move(cause), may_be_new_choice(value.json(), type)});
  }
}

Schema::Fault Schema::describe_unknown(const std::string& name, const Fields& fields, const std::string& path,
                                       const std::vector<const Fields*>& outer) const {
  if (const std::string meant = meant_by(name, fields); !meant.empty())
    return {path, std::string(misspelt_field) + quote(meant) + "?"};
  // New fields often reuse a name from elsewhere in the API, so only the levels just around this one count.
  const auto has_it_inside = [&](const auto& field) {
    const auto inner = types_.find(field.second.substr(field.second.starts_with("[]") ? 2 : 0));
    return inner != types_.end() && inner->second.contains(name);
  };
  if (std::ranges::any_of(outer, [&](const Fields* each) { return each->contains(name); }) ||
      std::ranges::any_of(fields, has_it_inside))
    return {path, "this field does not belong here; is it indented wrongly?"};
  return {path, "unknown field, unless a release of Kubernetes after 1.37 has added it", true};
}

}  // namespace rollcall::diagnosis
