#include "plugins/common/setup.hpp"

#include "dns/wire/presentation.hpp"
#include "plugins/common/event_metric.hpp"
#include "plugins/common/expression/read_expression.hpp"
#include "plugins/template/template.hpp"

namespace rollcall::plugins::template_plugin {
namespace {

using Rules = std::vector<dns::Template::Options>;

dns::Template::Options read_rule(Line directive, const BlockParser& parser) {
  const auto klass = dns::parse_class(directive.text(0));
  if (!klass) directive.fail(quote(directive.text(0)) + " is not a class such as IN or ANY");
  dns::Template::Options options{*klass, directive.type(1), directive.zones(2, parser.zones)};

  dns::Expression::Names names{{}, /*has_group=*/true};
  const auto read_variable = [&](Line line) {
    const std::string& name = line.text(0);
    if (!dns::Expression::is_free_name(name)) line.fail(quote(name) + " is not a valid variable name");
    if (std::ranges::count(names.variables, name) > 0) line.fail(quote(name) + " is already a variable");
    options.variables.emplace_back(name, read_expression(line, 1, names, parser));
    names.variables.push_back(name);
  };
  const auto each_argument_into = [](auto& list) {
    return [&list](Line line) {
      line.expect_args(1, Directive::unlimited);
      for (const std::string& text : line.args) line.reading([&] { list.emplace_back(text); });
    };
  };
  parser.read_options(
      directive,
      {{"match", each_argument_into(options.patterns)},
       {"var", read_variable},
       {"expr", [&](Line line) { options.conditions.push_back(read_expression(line, 0, names, parser)); }},
       {"answer", each_argument_into(options.sections[0])},
       {"authority", each_argument_into(options.sections[1])},
       {"additional", each_argument_into(options.sections[2])},
       {"rcode", [&](Line line) { options.rcode = line.exactly(1).rcode(0); }},
       {"fallthrough", [&](Line line) { options.fallthrough = line.fallthrough_zones(); }},
       {"upstream",
        [&](Line line) { parser.warn(line, "upstream has no effect: this server itself resolves aliases"); }},
       {"ederror", [&](Line line) {
          line.expect_args(1, 2);
          options.error_code = line.number(0, 0, UINT16_MAX);
          if (line.args.size() == 2) options.error_text = line.text(1);
        }}});
  return options;
}

Rules parse(Lines lines, BlockParser& parser) {
  Rules rules;
  parser.read_each(lines, [&](Line line) { rules.push_back(read_rule(line, parser)); });
  return rules;
}

constexpr monitoring::Metric matches{"coredns_template_matches_total", "Queries that matched a template."};
constexpr monitoring::Metric template_failures{"coredns_template_template_failures_total",
                                               "Templates that could not be filled in."};
constexpr monitoring::Metric record_failures{"coredns_template_rr_failures_total",
                                             "Templates whose output was not a valid record."};

void build(const Rules& rules, ChainBuilder& builder) {
  for (Chain& chain : builder.chains()) {
    const Labels labels{{"server", chain.server_label()}, {"view", chain.view}};
    const dns::Template::Counters counters{event_counter<matches>(builder, labels),
                                           event_counter<template_failures>(builder, labels),
                                           event_counter<record_failures>(builder, labels)};
    for (const auto& rule : rules) chain.add<dns::Template>(rule, chain.address, counters);
  }
}

}  // namespace

Plugin plugin() {
  return describe("template", parse, build, {.chained_options = {{"rcode", 1}}});
}

}  // namespace rollcall::plugins::template_plugin
