#include "plugins/common/setup.hpp"

#include "plugins/log/log.hpp"

namespace rollcall::plugins::log_plugin {
namespace {

using Rules = std::vector<dns::QueryLog::Rule>;

void read_classes(Line line, dns::QueryLog::Rule& rule) {
  line.expect_args(1, Directive::unlimited);
  for (size_t i = 0; i < line.args.size(); ++i) {
    const std::string& name = line.choice(i, {"success", "denial", "error", "all"});
    rule.successes |= name == "success" || name == "all";
    rule.denials |= name == "denial" || name == "all";
    rule.errors |= name == "error" || name == "all";
  }
}

dns::QueryLog::Rule read_rule(Line directive, const BlockParser& parser) {
  Directive names = directive;
  dns::QueryLog::Rule rule;
  const bool has_format = !names.args.empty() && names.args.back().find('{') != std::string::npos;
  if (has_format) {
    rule.format = dns::LogFormat(names.args.back(), parser.block.directives.contains("metadata"));
    names.args.pop_back();
  }
  if (directive.has_option("class")) rule.successes = rule.denials = rule.errors = false;
  parser.read_options(directive, {{"class", [&](Line line) { read_classes(line, rule); }}});
  if (has_format && names.args.empty()) {
    parser.warn(directive,
                "log: this logs nothing, since a lone argument is a name, as in CoreDNS; write `log . FORMAT`");
  } else {
    rule.names = names.zones(0, dns::ZoneList::everything());
  }
  return rule;
}

Rules parse(Lines lines, BlockParser& parser) {
  Rules rules;
  parser.read_each(lines, [&](Line line) { rules.push_back(read_rule(line, parser)); });
  return rules;
}

void build(const Rules& rules, ChainBuilder& builder) {
  const config::Process& process = builder.process();
  for (Chain& chain : builder.chains())
    chain.add<dns::DroppedQueryLog>(chain.add<dns::QueryLog>(rules, chain.address, process.log, process.workers));
}

}  // namespace

Plugin plugin() {
  return describe("log", parse, build);
}

}  // namespace rollcall::plugins::log_plugin
