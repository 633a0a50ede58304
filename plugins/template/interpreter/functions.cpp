#include "plugins/template/interpreter/functions.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dns/pipeline/metadata.hpp"

namespace rollcall::dns {
namespace {

using Arguments = std::vector<TemplateValue>;
using Values = RecordTemplate::Values;

template <typename Wanted>
const Wanted& argument(const Arguments& arguments, size_t index) {
  if (index >= arguments.size()) throw InputError("a function lacks an argument");
  if constexpr (std::is_same_v<Wanted, TemplateValue>) {
    return arguments[index];
  } else {
    if (!std::holds_alternative<Wanted>(arguments[index]))
      throw InputError(quote(printed(arguments[index])) + " has the wrong type");
    return std::get<Wanted>(arguments[index]);
  }
}

std::string group_of(const Values& values, const std::string& key) {
  const auto number = parse_integer<size_t>(key);
  const auto index = number ? number : values.pattern.group_named(key);
  if (!index || *index >= values.pattern.group_count()) throw InputError("the match has no group " + quote(key));
  return std::string(values.groups.at(*index));
}

TemplateValue variable_of(const Values& values, const std::string& name) {
  const auto found = values.variables.find(name);
  if (found == values.variables.end()) throw InputError("there is no variable " + quote(name));
  return found->second;
}

/// Behaves like Go's strconv.ParseUint. The arguments are the text, its base, and the bit size.
int64_t parse_int(const Arguments& arguments) {
  std::string_view text = argument<std::string>(arguments, 0);
  int64_t base = argument<int64_t>(arguments, 1);
  const int64_t bits = argument<int64_t>(arguments, 2);
  if (base == 0 && text.starts_with("0x")) {
    base = 16;
    text.remove_prefix(2);
  }
  if (base == 0) base = text.starts_with('0') ? 8 : 10;
  const auto number = base >= 2 && base <= 36 ? parse_integer<int64_t>(text, static_cast<int>(base)) : std::nullopt;
  if (!number || *number < 0 || (bits > 0 && bits < 63 && *number >> bits != 0))
    throw InputError("parseInt cannot read " + quote(text));
  return *number;
}

std::string print_formatted(const Arguments& arguments) {
  std::string_view format = argument<std::string>(arguments, 0);
  std::string text;
  size_t next = 1;
  for (size_t percent = format.find('%'); percent != std::string_view::npos; percent = format.find('%')) {
    const size_t verb = format.find_first_not_of("0123456789", percent + 1);
    if (verb == std::string_view::npos || std::string_view("%sdvx").find(format[verb]) == std::string_view::npos)
      throw InputError("printf supports only %s, %d, %v and %x");
    const std::string_view width = format.substr(percent + 1, verb - percent - 1);
    const std::string value = format[verb] == '%'   ? "%"
                              : format[verb] == 'x' ? fmt::format("{:x}", argument<int64_t>(arguments, next++))
                                                    : printed(argument<TemplateValue>(arguments, next++));
    const size_t padding = std::max<size_t>(parse_integer<uint8_t>(width).value_or(0), value.size()) - value.size();
    text.append(format.substr(0, percent)).append(padding, width.starts_with('0') ? '0' : ' ').append(value);
    format.remove_prefix(verb + 1);
    if (text.size() > max_message_size) throw InputError("printf produces a string that is too long");
  }
  return text.append(format);
}

std::string slice(const Arguments& arguments) {
  const std::string& text = argument<std::string>(arguments, 0);
  const int64_t begin = argument<int64_t>(arguments, 1);
  const int64_t end = arguments.size() > 2 ? argument<int64_t>(arguments, 2) : std::ssize(text);
  if (begin < 0 || begin > end || end > std::ssize(text)) throw InputError("slice is out of range");
  return {text.begin() + begin, text.begin() + end};
}

TemplateValue first_that_is(bool wanted, const Arguments& arguments) {
  const auto found = std::ranges::find(arguments, wanted, is_true);
  return found != arguments.end() ? *found : argument<TemplateValue>(arguments, arguments.size() - 1);
}

}  // namespace

std::string printed(const TemplateValue& value) {
  return std::visit([](const auto& inner) { return fmt::format("{}", inner); }, value);
}

bool is_true(const TemplateValue& value) {
  return value != TemplateValue(false) && value != TemplateValue(int64_t{0}) && value != TemplateValue(std::string());
}

TemplateFunction find_template_function(const std::string& name) {
  if (constexpr std::string_view prefix = ".Group."; name.starts_with(prefix))
    return [key = name.substr(prefix.size())](const Values& v, const Arguments&) { return group_of(v, key); };
  if (constexpr std::string_view prefix = ".Var."; name.starts_with(prefix))
    return [key = name.substr(prefix.size())](const Values& v, const Arguments&) { return variable_of(v, key); };
  const auto comparison = [](bool (*accepts)(std::partial_ordering)) {
    return [accepts](const Values&, const Arguments& a) {
      return accepts(argument<TemplateValue>(a, 0) <=> argument<TemplateValue>(a, 1));
    };
  };
  const std::map<std::string_view, TemplateFunction> functions{
      {".Name", [](const Values& v, const Arguments&) { return std::string(v.name); }},
      {".Question.Name", [](const Values& v, const Arguments&) { return std::string(v.name); }},
      {".Question.Qtype",
       [](const Values& v, const Arguments&) { return static_cast<int64_t>(v.exchange.query.question().type); }},
      {".Message.Id",
       [](const Values& v, const Arguments&) {
         v.exchange.request.mark_unique();
         return int64_t{v.exchange.query.id()};
       }},
      {".Zone", [](const Values& v, const Arguments&) { return v.zone; }},
      {".Class", [](const Values& v, const Arguments&) { return v.klass; }},
      {".Type", [](const Values& v, const Arguments&) { return v.type; }},
      {".Regex", [](const Values& v, const Arguments&) { return v.pattern.text(); }},
      {".Remote", [](const Values& v, const Arguments&) { return v.exchange.request.client_address().to_string(); }},
      {".Meta",
       [](const Values& v, const Arguments& a) {
         return std::string(metadata_value(v.exchange.request, argument<std::string>(a, 0)));
       }},
      {"index .Match",
       [](const Values& v, const Arguments& a) { return group_of(v, std::to_string(argument<int64_t>(a, 0))); }},
      {"index .Group", [](const Values& v, const Arguments& a) { return group_of(v, argument<std::string>(a, 0)); }},
      {"index .Var", [](const Values& v, const Arguments& a) { return variable_of(v, argument<std::string>(a, 0)); }},
      {"parseInt", [](const Values&, const Arguments& a) { return parse_int(a); }},
      {"printf", [](const Values&, const Arguments& a) { return print_formatted(a); }},
      {"len", [](const Values&, const Arguments& a) { return std::ssize(argument<std::string>(a, 0)); }},
      {"slice", [](const Values&, const Arguments& a) { return slice(a); }},
      {"not", [](const Values&, const Arguments& a) { return !is_true(argument<TemplateValue>(a, 0)); }},
      {"and", [](const Values&, const Arguments& a) { return first_that_is(false, a); }},
      {"or", [](const Values&, const Arguments& a) { return first_that_is(true, a); }},
      {"eq",
       [](const Values&, const Arguments& a) { return std::ranges::count(a, argument<TemplateValue>(a, 0)) > 1; }},
      {"ne", comparison([](std::partial_ordering order) { return std::is_neq(order); })},
      {"lt", comparison([](std::partial_ordering order) { return std::is_lt(order); })},
      {"le", comparison([](std::partial_ordering order) { return std::is_lteq(order); })},
      {"gt", comparison([](std::partial_ordering order) { return std::is_gt(order); })},
      {"ge", comparison([](std::partial_ordering order) { return std::is_gteq(order); })},
  };
  return functions.contains(name) ? functions.at(name) : nullptr;
}

}  // namespace rollcall::dns
