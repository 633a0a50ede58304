#include "plugins/common/expression/functions.hpp"

#include <algorithm>
#include <compare>
#include <map>
#include <type_traits>
#include <vector>

#include "base/text.hpp"
#include "dns/pipeline/metadata.hpp"
#include "dns/wire/presentation.hpp"

namespace rollcall::dns::expr {
namespace {

using In = const Expression::Context&;
using Given = std::span<const Value>;
using FunctionTable = std::map<std::string_view, Function>;

const std::string& text_of(const Value& value) {
  return as<std::string>(value);
}

void append_bounded(std::string& text, std::string_view more) {
  if (text.size() + more.size() > max_message_size)
    throw InputError("the expression produces a string that is too long");
  text += more;
}

/// Use this to read a value that differs between one client's queries, such as the ID. It keeps node caches from
/// storing the reply.
const Exchange& unique(In in) {
  in.exchange.request.mark_unique();
  return in.exchange;
}

bool is_over_udp(In in) {
  return unique(in).request.arrival.transport == Transport::udp;
}

std::string group(In in, const Value& key) {
  const std::string name = to_string(key);
  auto index = parse_integer<size_t>(name);
  if (!index && in.pattern != nullptr) index = in.pattern->group_named(name);
  return index && *index < in.groups.size() ? std::string(in.groups[*index]) : "";
}

bool is_in_cidr(const Value& address, const std::string& cidr) {
  const auto subnet = Subnet::parse(cidr);
  if (!subnet) throw InputError(quote(cidr) + " is not a CIDR");
  return subnet->contains(to_address(address));
}

/// An empty separator splits the text into single characters.
List split_at(std::string_view text, std::string_view separator) {
  List parts;
  if (separator.empty()) {
    for (const char c : text) parts.emplace_back(std::string(1, c));
    return parts;
  }
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.emplace_back(std::string(text.substr(0, at)));
    text.remove_prefix(at + separator.size());
  }
  parts.emplace_back(std::string(text));
  return parts;
}

std::string join_with(const List& parts, std::string_view separator) {
  std::string text;
  for (const Scalar& part : parts) {
    if (&part != parts.data()) append_bounded(text, separator);
    append_bounded(text, text_of(widen(part)));
  }
  return text;
}

std::string replace_each(const std::string& text, const std::string& old, const std::string& replacement) {
  List parts = split_at(text, old);
  if (old.empty()) {
    parts.emplace(parts.begin(), std::string());
    parts.emplace_back(std::string());
  }
  return join_with(parts, replacement);
}

int64_t to_integer(const Value& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return *number;
  const auto number = parse_integer<int64_t>(text_of(value));
  if (!number) throw InputError(quote(text_of(value)) + " is not a number");
  return *number;
}

int64_t length(const Value& value) {
  return std::holds_alternative<List>(value) ? std::ssize(as<List>(value)) : std::ssize(text_of(value));
}

std::string without_prefix(const std::string& text, const std::string& prefix) {
  return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

std::string without_suffix(const std::string& text, const std::string& suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

FunctionTable query_functions() {
  return {
      {"name", {0, [](In in, Given) { return in.question.name.to_text(); }}},
      {"type", {0, [](In in, Given) { return to_text(in.question.type); }}},
      {"class", {0, [](In in, Given) { return to_text(in.question.klass); }}},
      {"proto", {0, [](In in, Given) { return std::string(is_over_udp(in) ? "udp" : "tcp"); }}},
      {"client_ip", {0, [](In in, Given) { return in.exchange.request.client_address().to_string(); }}},
      {"port", {0, [](In in, Given) { return std::to_string(in.exchange.request.client_socket_address().port); }}},
      {"server_ip", {0, [](In in, Given) { return in.listener.address.to_string(); }}},
      {"server_port", {0, [](In in, Given) { return std::to_string(in.listener.port); }}},
      {"size", {0, [](In in, Given) { return static_cast<int64_t>(unique(in).query.packet().size()); }}},
      {"id", {0, [](In in, Given) { return int64_t{unique(in).query.id()}; }}},
      {"opcode", {0, [](In in, Given) { return int64_t{in.exchange.query.opcode()}; }}},
      {"do", {0, [](In in, Given) { return in.exchange.query.dnssec_ok(); }}},
      {"bufsize",
       {0,
        [](In in, Given) {
          return is_over_udp(in) ? in.exchange.query.edns().value_or(Edns{classic_udp_size}).udp_size
                                 : int64_t{max_message_size};
        }}},
      {"metadata", {1, [](In in, Given a) { return std::string(metadata_value(in.exchange.request, text_of(a[0]))); }}},
      {"group", {1, [](In in, Given a) { return group(in, a[0]); }}},
  };
}

FunctionTable value_functions() {
  return {
      {"incidr", {2, [](In, Given a) { return is_in_cidr(a[0], text_of(a[1])); }}},
      {"int", {1, [](In, Given a) { return to_integer(a[0]); }}},
      {"string", {1, [](In, Given a) { return to_string(a[0]); }}},
      {"len", {1, [](In, Given a) { return length(a[0]); }}},
      {"lower", {1, [](In, Given a) { return to_lower(text_of(a[0])); }}},
      {"upper", {1, [](In, Given a) { return to_upper(text_of(a[0])); }}},
      {"trim", {1, [](In, Given a) { return std::string(trim(text_of(a[0]))); }}},
      {"trimPrefix", {2, [](In, Given a) { return without_prefix(text_of(a[0]), text_of(a[1])); }}},
      {"trimSuffix", {2, [](In, Given a) { return without_suffix(text_of(a[0]), text_of(a[1])); }}},
      {"hasPrefix", {2, [](In, Given a) { return text_of(a[0]).starts_with(text_of(a[1])); }}},
      {"hasSuffix", {2, [](In, Given a) { return text_of(a[0]).ends_with(text_of(a[1])); }}},
      {"indexOf", {2, [](In, Given a) { return static_cast<int64_t>(text_of(a[0]).find(text_of(a[1]))); }}},
      {"replace", {3, [](In, Given a) { return replace_each(text_of(a[0]), text_of(a[1]), text_of(a[2])); }}},
      {"split", {2, [](In, Given a) { return split_at(text_of(a[0]), text_of(a[1])); }}},
      {"join", {2, [](In, Given a) { return join_with(as<List>(a[0]), text_of(a[1])); }}},
  };
}

/// As in Go, overflow wraps around.
int64_t calculate(char sign, int64_t left, int64_t right) {
  if (sign == '%') {
    if (right == 0) throw InputError("division by zero");
    return right == -1 ? 0 : left % right;
  }
  const auto a = static_cast<uint64_t>(left);
  const auto b = static_cast<uint64_t>(right);
  return static_cast<int64_t>(sign == '+' ? a + b : sign == '-' ? a - b : a * b);
}

bool compare(std::string_view sign, const Value& left, const Value& right) {
  const std::strong_ordering order = std::holds_alternative<int64_t>(left) ? as<int64_t>(left) <=> as<int64_t>(right)
                                                                           : text_of(left) <=> text_of(right);
  return std::is_eq(order) ? sign.ends_with('=') : sign[0] == (std::is_lt(order) ? '<' : '>');
}

}  // namespace

std::optional<Function> find_function(std::string_view name) {
  for (const FunctionTable& table : {query_functions(), value_functions()}) {
    if (const auto found = table.find(name); found != table.end()) return found->second;
  }
  return std::nullopt;
}

Value apply_operator(std::string_view sign, const Value& left, const Value& right) {
  if (sign == "==" || sign == "!=") return (left == right) == (sign == "==");
  if (sign[0] == '<' || sign[0] == '>') return compare(sign, left, right);
  if (sign == "in") return std::ranges::count(as<List>(right), narrow(left)) > 0;
  if (sign == "contains") return text_of(left).find(text_of(right)) != std::string::npos;
  if (sign == "startsWith") return text_of(left).starts_with(text_of(right));
  if (sign == "endsWith") return text_of(left).ends_with(text_of(right));
  if (sign != "+" || !std::holds_alternative<std::string>(left))
    return calculate(sign[0], as<int64_t>(left), as<int64_t>(right));
  std::string text = text_of(left);
  append_bounded(text, text_of(right));
  return text;
}

Value item_at(const Value& list, const Value& index) {
  const List& items = as<List>(list);
  const int64_t position = as<int64_t>(index) + (as<int64_t>(index) < 0 ? std::ssize(items) : 0);
  if (position < 0 || position >= std::ssize(items))
    throw InputError("the index " + to_string(index) + " is out of range");
  return widen(items[static_cast<size_t>(position)]);
}

Address to_address(const Value& value) {
  const auto address = Address::parse(text_of(value));
  if (!address) throw InputError(quote(text_of(value)) + " is not an IP address");
  return address->unmapped();
}

std::string to_string(const Value& value) {
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  List texts;
  for (const Scalar& item : std::get<List>(value)) texts.emplace_back(to_string(widen(item)));
  return "[" + join_with(texts, " ") + "]";
}

Value widen(const Scalar& scalar) {
  return std::visit([](const auto& inner) { return Value(inner); }, scalar);
}

Scalar narrow(const Value& value) {
  if (const auto* truth = std::get_if<bool>(&value)) return *truth;
  if (const auto* number = std::get_if<int64_t>(&value)) return *number;
  return text_of(value);
}

void fail_for_type(const Value& value) {
  throw InputError(quote(to_string(value)) + " has the wrong type");
}

}  // namespace rollcall::dns::expr
