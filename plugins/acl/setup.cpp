#include "plugins/common/setup.hpp"

#include "plugins/acl/acl.hpp"
#include "plugins/common/event_metric.hpp"

namespace rollcall::plugins::acl_plugin {
namespace {

using Rules = std::vector<dns::Acl::Rule>;

dns::Acl::Rule read_rule(Line line, dns::Acl::Rule rule) {
  std::string section;
  bool any_type = false;
  bool any_source = false;
  for (size_t i = 0; i < line.args.size(); ++i) {
    const std::string word = to_lower(line.args[i]);
    if (word == "type" || word == "net") {
      section = word;
      const std::string value = i + 1 < line.args.size() ? to_lower(line.args[i + 1]) : "net";
      // An empty list would match everything.
      if (value == "type" || value == "net") line.fail(word + " needs a value");
    } else if (section.empty()) {
      line.choice(i, {"type", "net"});
    } else if (word == "*" || (section == "type" && line.args[i] == "None")) {
      (section == "type" ? any_type : any_source) = true;
    } else if (section == "type") {
      rule.types.push_back(line.type(i));
    } else if (const auto subnet = Subnet::parse(word)) {
      rule.sources.push_back(*subnet);
    } else {
      line.fail(quote(word) + " is neither an address nor a CIDR");
    }
  }
  if (any_type) rule.types.clear();
  if (any_source) rule.sources.clear();
  return rule;
}

void add_rules(Directive directive, const BlockParser& parser, Rules& rules) {
  for (Directive& option : directive.options) option.name = to_lower(option.name);
  const dns::ZoneList zones = directive.zones(0, parser.zones);
  const auto reader = [&](dns::Acl::Action action) {
    return [&, action](Line line) {
      rules.push_back(read_rule(line, {.zones = zones, .action = action, .has_own_zones = !directive.args.empty()}));
    };
  };
  using enum dns::Acl::Action;
  parser.read_options(
      directive,
      {{"allow", reader(allow)}, {"block", reader(block)}, {"filter", reader(filter)}, {"drop", reader(drop)}});
}

Rules parse(Lines lines, BlockParser& parser) {
  Rules rules;
  parser.read_each(lines, [&](Line line) { add_rules(line, parser, rules); });
  return rules;
}

constexpr monitoring::Metric allowed{"coredns_acl_allowed_requests_total", "Queries that acl let pass."};
constexpr monitoring::Metric blocked{"coredns_acl_blocked_requests_total", "Queries that acl refused."};
constexpr monitoring::Metric filtered{"coredns_acl_filtered_requests_total", "Queries that acl gave an empty answer."};
constexpr monitoring::Metric dropped{"coredns_acl_dropped_requests_total", "Queries that acl left unanswered."};

void build(const Rules& rules, ChainBuilder& builder) {
  for (Chain& chain : builder.chains()) {
    const Labels labels{{"server", chain.server_label()}, {"view", chain.view}};
    chain.add<dns::Acl>(
        rules, dns::Acl::Counters{event_counter<allowed>(builder, labels), event_counter<blocked>(builder, labels),
                                  event_counter<filtered>(builder, labels), event_counter<dropped>(builder, labels)});
  }
}

}  // namespace

Plugin plugin() {
  return describe("acl", parse, build);
}

}  // namespace rollcall::plugins::acl_plugin
