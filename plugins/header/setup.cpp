#include "plugins/common/setup.hpp"

#include "base/text.hpp"
#include "plugins/header/header.hpp"

namespace rollcall::plugins::header_plugin {
namespace {

struct Settings {
  dns::FlagEdits query;
  dns::FlagEdits response;
};

void read_edits(Directive line, dns::FlagEdits& edits) {
  constexpr std::array flags{dns::flag::authoritative, dns::flag::recursion_available, dns::flag::recursion_desired};
  line.expect_args(2, Directive::unlimited);
  for (std::string& word : line.args) word = to_lower(word);
  for (size_t i = 1; i < line.args.size(); ++i) {
    const uint16_t flag = flags.at(line.index_of(i, {"aa", "ra", "rd"}));
    edits = edits.then(line.choice(0, {"set", "clear"}) == "set" ? dns::FlagEdits{.set = flag}
                                                                 : dns::FlagEdits{.cleared = flag});
  }
}

Settings parse(Line written, BlockParser& parser) {
  Directive directive = written;
  for (Directive& option : directive.options) option.name = to_lower(option.name);
  Settings settings;
  if (directive.exactly(0).options.empty()) directive.fail("needs a line such as `response set ra`");
  parser.read_options(directive, {{"query", [&](Line line) { read_edits(line, settings.query); }},
                                  {"response", [&](Line line) { read_edits(line, settings.response); }}});
  return settings;
}

void build(const Settings& settings, ChainBuilder& builder) {
  builder.add<dns::HeaderEdits>(settings.query, settings.response);
}

Directive keep_first_with_options(Lines lines) {
  const auto found = std::ranges::find_if(lines, [](const Directive& line) { return !line.options.empty(); });
  return config::keep_only(lines, found != lines.end() ? *found : lines.front());
}

}  // namespace

Plugin plugin() {
  return describe("header", parse, build, {.merge = keep_first_with_options});
}

}  // namespace rollcall::plugins::header_plugin
