#include "dns/handlers/rewrite.hpp"

#include "app/directives/directive.hpp"

namespace rollcall::directives::rewrite_directive {
namespace {

using dns::NameEdit;
using dns::Rewrite;
using Rules = std::vector<Rewrite::Rule>;

/// As in CoreDNS, even a prefix or a substring gets a final dot.
std::string normalized(const std::string& name) {
  return to_lower(name) + (name.ends_with('.') ? "" : ".");
}

NameEdit make_edit(Line line, NameEdit::Match match, const std::string& from, const std::string& to) {
  NameEdit edit{match, normalized(from), normalized(to)};
  if (match != NameEdit::Match::regex) return edit;
  edit.pattern = line.reading([&] { return dns::Pattern(from); });
  for (size_t group = edit.pattern->group_count(); group < dns::Pattern::max_groups; ++group) {
    if (to.find(fmt::format("{{{}}}", group)) != std::string::npos)
      line.fail(fmt::format("{} has no group {}", quote(from), group));
  }
  return edit;
}

/// Takes the way of matching off the front, unless there are just the two operands.
NameEdit::Match take_match(Directive& rest) {
  rest.expect_args(2, Directive::unlimited);
  if (rest.args.size() == 2) return NameEdit::Match::exact;
  const size_t index = rest.index_of(0, {"exact", "prefix", "suffix", "substring", "regex"});
  rest.args.erase(rest.args.begin());
  return static_cast<NameEdit::Match>(index);
}

Rewrite::NameRule read_name_rule(Directive rest) {
  const NameEdit::Match match = take_match(rest);
  Rewrite::NameRule rule{make_edit(rest, match, rest.text(0), rest.text(1)), match == NameEdit::Match::exact};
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

Rewrite::Rule read_rule(Line directive) {
  // A rule in braces is the same words, over several lines.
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
  } else {
    directive.fail("unsupported rule " + quote(field));
  }
  return rule;
}

Rules parse(Lines lines, BlockParser& parser) {
  Rules rules;
  parser.read_each(lines, [&](Line line) { rules.push_back(read_rule(line)); });
  return rules;
}

void build(const Rules& rules, ChainBuilder& builder) {
  builder.add<Rewrite>(rules);
}

}  // namespace

Descriptor descriptor() {
  return describe("rewrite", parse, build);
}

}  // namespace rollcall::directives::rewrite_directive
