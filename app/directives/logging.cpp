#include "app/config/assembly.hpp"
#include "app/config/setup.hpp"
#include "dns/handlers/error_log.hpp"
#include "dns/handlers/query_log.hpp"

namespace rollcall::config {
namespace {

dns::Consolidation::Options read_consolidation(Line line) {
  line.expect_args(2, 4);
  dns::Consolidation::Options options{line.duration(0), line.reading([&] { return dns::Pattern(line.text(1)); })};
  if (options.period < 10ms) line.fail("the period must be at least 10ms");
  for (size_t i = 2; i < line.args.size(); ++i) {
    const size_t choice = line.index_of(i, {"debug", "info", "warning", "error", "show_first"});
    if (line.args[i] == "show_first") {
      options.show_first = true;
    } else {
      options.level = static_cast<Log::Level>(choice);
    }
  }
  return options;
}

void read_classes(Line line, dns::QueryLog::Rule& rule) {
  line.expect_args(1, Directive::unlimited);
  for (size_t i = 0; i < line.args.size(); ++i) {
    const std::string& name = line.choice(i, {"success", "denial", "error", "all"});
    rule.successes |= name == "success" || name == "all";
    rule.denials |= name == "denial" || name == "all";
    rule.errors |= name == "error" || name == "all";
  }
}

}  // namespace

void read_debug(Line directive, Setup& setup) {
  setup.read_options(directive.exactly(0));
  setup.debug = true;
}

void read_errors(Line directive, Setup& setup) {
  std::vector<dns::Consolidation::Options> rules;
  setup.read_options(directive, {{"consolidate", [&](Line line) { rules.push_back(read_consolidation(line)); }}});
  directive.expect_args(0, 1);
  if (!directive.args.empty()) directive.choice(0, {"stdout"});

  setup.add([rules](Assembly& assembly) {
    std::vector<std::shared_ptr<dns::Consolidation>> consolidations;
    for (const auto& rule : rules) {
      const auto each = consolidations.emplace_back(std::make_shared<dns::Consolidation>(rule, assembly.process.log));
      assembly.generation.repeat_while_active(rule.period, [each] { each->flush(); });
    }
    assembly.add<dns::ErrorLog>(consolidations, assembly.process.log);
  });
}

void read_log(Line directive, Setup& setup) {
  Directive names = directive;
  dns::QueryLog::Rule rule;
  if (!names.args.empty() && names.args.back().find('{') != std::string::npos) {
    rule.format = names.args.back();
    names.args.pop_back();
  }
  if (directive.has_option("class")) rule.successes = rule.denials = rule.errors = false;
  setup.read_options(directive, {{"class", [&](Line line) { read_classes(line, rule); }}});
  rule.names = names.zones(0, dns::ZoneList::everything());
  setup.add_rule(rule, [](Assembly& assembly, const auto& rules) {
    assembly.add<dns::QueryLog>(rules, assembly.address, assembly.process.log);
  });
}

}  // namespace rollcall::config
