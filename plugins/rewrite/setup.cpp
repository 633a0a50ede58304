#include "plugins/common/setup.hpp"

#include <algorithm>

#include "dns/wire/presentation.hpp"
#include "plugins/rewrite/rewrite.hpp"

namespace rollcall::plugins::rewrite_plugin {
namespace {

using dns::NameEdit;
using dns::Rewrite;
using Rules = std::vector<Rewrite::Rule>;

/// As in CoreDNS, a trailing dot is added even to a prefix or a substring.
std::string normalized(const std::string& name) {
  return to_lower(name) + (name.ends_with('.') ? "" : ".");
}

NameEdit make_edit(Line line, NameEdit::Match match, const std::string& from, const std::string& to) {
  NameEdit edit{match, normalized(from), normalized(to)};
  if (match != NameEdit::Match::regex) return edit;
  edit.pattern = line.reading([&] { return dns::Pattern(from); });
  // CoreDNS checks only the number of distinct groups that are used, not their indexes. So it accepts some references
  // to groups that do not exist.
  constexpr size_t last_number = 100;
  const size_t count = edit.pattern->group_count();
  std::vector<size_t> used;
  for (size_t group = 0; group <= last_number; ++group) {
    if (to.find(fmt::format("{{{}}}", group)) != std::string::npos) used.push_back(group);
  }
  if (used.empty() || used.back() < count) return edit;
  if (edit.pattern->has_uncaptured_groups()) line.fail("only the first 31 groups can be used");
  const std::string fault = fmt::format("{} has no group {}", quote(from), used.back());
  if (used.size() >= count) line.fail(fault);
  line.tolerate(fault + ", so the reference is kept as literal text");
  return edit;
}

/// Removes and returns the match type, such as `regex`. If there are only the two operands, the type is `exact`.
NameEdit::Match take_match(Directive& rest) {
  rest.expect_args(2, Directive::unlimited);
  if (rest.args.size() == 2) return NameEdit::Match::exact;
  rest.args[0] = to_lower(rest.args[0]);
  const size_t index = rest.index_of(0, {"exact", "prefix", "suffix", "substring", "regex"});
  rest.args.erase(rest.args.begin());
  return static_cast<NameEdit::Match>(index);
}

Rewrite::NameRule read_name_rule(Directive rest) {
  const NameEdit::Match match = take_match(rest);
  const bool has_metadata = rest.args.size() > 2 && to_lower(rest.args[2]) == "metadata";
  Rewrite::NameRule rule{make_edit(rest, match, rest.text(0), has_metadata ? "" : rest.text(1)),
                         match == NameEdit::Match::exact};
  if (has_metadata) {
    if (!rule.question.pattern) rest.fail("metadata is only for regex rules");
    rule.with_metadata = rest.reading([&] { return dns::NameTemplate(rest.text(1), rule.question.pattern.value()); });
    rest.args.erase(rest.args.begin() + 2);
  }
  if (rest.args.size() > 2) rest.choice(2, {"answer"});
  for (size_t i = 2; i < rest.args.size();) {
    if (rest.args[i] == "answer") ++i;
    const std::string& what = rest.choice(i++, {"auto", "name", "value"});
    if (what == "auto") {
      rule.restore = true;
      continue;
    }
    (what == "name" ? rule.owners : rule.targets)
        .push_back(make_edit(rest, NameEdit::Match::regex, rest.text(i), rest.text(i + 1)));
    i += 2;
  }
  return rule;
}

Rewrite::TtlRule read_ttl_rule(Directive rest) {
  const NameEdit::Match match = take_match(rest);
  const std::string_view range = rest.exactly(2).text(1);
  const size_t dash = range.find('-');
  const std::string_view low = range.substr(0, dash);
  const std::string_view high = dash == std::string_view::npos ? low : range.substr(dash + 1);
  const auto least = low.empty() ? 0 : parse_integer<uint32_t>(low);
  const auto most = high.empty() ? INT32_MAX : parse_integer<uint32_t>(high);
  if (!least || !most || *least > *most || (low.empty() && high.empty()))
    rest.fail(quote(range) + " is neither a TTL nor a range such as 5-30");
  return {make_edit(rest, match, rest.text(0), ""), *least, *most};
}

dns::Class read_class(Line line, size_t index) {
  const auto klass = dns::parse_class(line.exactly(2).text(index));
  if (!klass) line.fail(quote(line.text(index)) + " is not a class such as IN or CH");
  return *klass;
}

Rewrite::RcodeRule read_rcode_rule(Directive rest) {
  const NameEdit::Match match = rest.args.size() == 3 ? NameEdit::Match::exact : take_match(rest);
  const auto rcode = [&](size_t index) {
    return parse_integer<uint16_t>(rest.text(index)) ? static_cast<dns::Rcode>(rest.number(index, 0, 4095))
                                                     : rest.rcode(index);
  };
  return {make_edit(rest, match, rest.exactly(3).text(0), ""), rcode(1), rcode(2)};
}

Rewrite::AliasRule read_alias_rule(Directive rest) {
  const NameEdit::Match match = take_match(rest);
  NameEdit edit = make_edit(rest, match, to_lower(rest.exactly(2).text(0)), rest.text(1));
  if (match != NameEdit::Match::exact && match != NameEdit::Match::suffix) {
    // Unlike in the other rules, CoreDNS adds no final dot here.
    edit.from = to_lower(rest.text(0));
    edit.to = to_lower(rest.text(1));
  }
  if (edit.from.empty()) rest.fail("the text to match is empty");
  return {edit};
}

/// Parses a number as Go does: `0x` means hexadecimal, and a leading zero means octal.
uint16_t read_go_number(Line line, size_t index, uint16_t most) {
  const std::string text = to_lower(line.text(index));
  const auto number = text.starts_with("0x") ? parse_integer<uint16_t>(text.substr(2), 16)
                                             : parse_integer<uint16_t>(text, text.starts_with('0') ? 8 : 10);
  if (!number || *number > most) line.fail(fmt::format("{} is not a number from 0 to {}", quote(text), most));
  return *number;
}

void read_option_data(Line rest, dns::OptionRule& rule) {
  constexpr std::array variables{"{qname}",    "{qtype}",     "{client_ip}",  "{client_port}",
                                 "{protocol}", "{server_ip}", "{server_port}"};
  const std::string& text = rule.data = rest.exactly(4).text(3);
  rule.is_variable = text.starts_with('{') && text.ends_with('}');
  if (rule.is_variable && text.find('/') == std::string::npos && std::ranges::count(variables, text) == 0)
    rest.fail(quote(text) + " is neither a variable such as {client_ip} nor a metadata label");
  if (text.size() > dns::classic_udp_size) rest.fail("the option is longer than 512 bytes");
  if (!text.starts_with("0x")) return;
  std::string bytes;
  for (size_t i = 2; i < text.size(); i += 2) {
    const auto byte = parse_integer<uint8_t>(text.substr(i, 2), 16);
    if (!byte || text.size() % 2 != 0) rest.fail(quote(text) + " is not a whole number of bytes in hexadecimal");
    bytes += static_cast<char>(*byte);
  }
  rule.data = bytes;
}

dns::OptionRule read_option_rule(Directive rest) {
  using enum dns::OptionRule::Action;
  // Our replies never carry an upstream's EDNS options, so every rule already behaves as if it had `revert`.
  if (rest.args.size() > 2 && rest.args.back() == "revert") rest.args.pop_back();
  for (size_t i = 0; i < 2; ++i) rest.args.at(i) = to_lower(rest.text(i));
  const std::string& kind = rest.choice(0, {"local", "nsid", "subnet"});
  constexpr std::array actions{set, append, replace, unset};
  dns::OptionRule rule{actions.at(rest.index_of(1, {"set", "append", "replace", "unset"})),
                       kind == "nsid" ? dns::option_code::server_identifier : dns::option_code::client_subnet};
  if (kind == "local") rule.code = read_go_number(rest, 2, UINT16_MAX);
  if (rule.action == unset || kind == "nsid") {
    rest.exactly(kind == "local" ? 3 : 2);
  } else if (kind == "local") {
    read_option_data(rest, rule);
  } else {
    rule.ipv4_bits = static_cast<uint8_t>(read_go_number(rest.exactly(4), 2, 32));
    rule.ipv6_bits = static_cast<uint8_t>(read_go_number(rest, 3, 128));
  }
  return rule;
}

Rewrite::Rule read_rule(Line directive) {
  // A rule in braces consists of the same words, spread over several lines.
  Directive rest = directive;
  for (Line line : directive.options) {
    if (!line.options.empty()) line.fail("takes no braces");
    rest.args.push_back(line.name);
    rest.args.insert(rest.args.end(), line.args.begin(), line.args.end());
  }
  const auto take = [&] {
    std::string word = to_lower(rest.text(0));
    rest.args.erase(rest.args.begin());
    return word;
  };

  Rewrite::Rule rule{Rewrite::TypeRule{}};
  std::string field = take();
  if (field == "stop" || field == "continue") {
    rule.stop = field == "stop";
    field = take();
  }
  if (field == "name") {
    rule.what = read_name_rule(rest);
  } else if (field == "ttl") {
    rule.what = read_ttl_rule(rest);
  } else if (field == "type") {
    rule.what = Rewrite::TypeRule{rest.exactly(2).type(0), rest.type(1)};
  } else if (field == "class") {
    rule.what = Rewrite::ClassRule{read_class(rest, 0), read_class(rest, 1)};
  } else if (field == "rcode") {
    rule.what = read_rcode_rule(rest);
  } else if (field == "cname") {
    rule.what = read_alias_rule(rest);
  } else if (field == "edns0") {
    rule.what = read_option_rule(rest);
  } else {
    directive.fail("unsupported rule " + quote(field));
  }
  return rule;
}

Rules parse(Lines lines, BlockParser& parser) {
  Rules rules;
  parser.read_each(lines, [&](Line line) {
    const auto* rule = std::get_if<Rewrite::NameRule>(&rules.emplace_back(read_rule(line)).what);
    if (rule != nullptr && rule->with_metadata && !parser.block.directives.contains("metadata"))
      parser.warn(line, "rewrite: no label is set without `metadata` in this block");
  });
  return rules;
}

void build(const Rules& rules, ChainBuilder& builder) {
  for (Chain& chain : builder.chains()) chain.last_renamer = &chain.add<Rewrite>(rules, chain.address);
}

}  // namespace

Plugin plugin() {
  return describe("rewrite", parse, build);
}

}  // namespace rollcall::plugins::rewrite_plugin
