#include "plugins/common/setup.hpp"

#include "plugins/errors/errors.hpp"

namespace rollcall::plugins::errors_plugin {
namespace {

using Rules = std::vector<dns::Consolidation::Options>;

dns::Consolidation::Options read_consolidation(Line line) {
  line.expect_args(2, 4);
  dns::Consolidation::Options options{line.duration(0), line.reading([&] { return dns::Pattern(line.text(1)); })};
  if (options.period < 10ms) line.tolerate("a period this short is raised to 10ms");
  options.period = std::max<Duration>(options.period, 10ms);
  for (size_t i = 2; i < line.args.size(); ++i) {
    // The levels are listed in the order of Log::Level, so that the index converts to a level.
    const size_t choice = line.index_of(i, {"debug", "info", "warning", "error", "show_first"});
    if (line.args[i] == "show_first") {
      options.show_first = true;
    } else {
      options.level = static_cast<Log::Level>(choice);
    }
  }
  return options;
}

Rules parse(Line directive, BlockParser& parser) {
  Rules rules;
  parser.read_options(directive, {{"consolidate", [&](Line line) { rules.push_back(read_consolidation(line)); }},
                                  {"stacktrace", [&](Line line) {
                                     parser.warn(
                                         line.exactly(0),
                                         "stacktrace has no effect: an internal error is logged with its cause");
                                   }}});
  directive.expect_args(0, 1);
  if (!directive.args.empty()) directive.choice(0, {"stdout"});

  return rules;
}

void build(const Rules& rules, ChainBuilder& builder) {
  std::vector<std::shared_ptr<dns::Consolidation>> consolidations;
  for (const auto& rule : rules) {
    const auto each = consolidations.emplace_back(std::make_shared<dns::Consolidation>(rule, builder.process().log));
    builder.repeat_while_active(rule.period, [each] { each->flush(); });
  }
  builder.add<dns::ErrorLog>(consolidations, builder.process().log);
}

}  // namespace

Plugin plugin() {
  return describe("errors", parse, build, {.chained_options = {{"stacktrace", 0}}});
}

}  // namespace rollcall::plugins::errors_plugin
