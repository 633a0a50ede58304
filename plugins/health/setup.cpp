#include "plugins/common/setup.hpp"

namespace rollcall::plugins::health_plugin {
namespace {

/// As in CoreDNS, a server block has one health listener, at the last address that its `health` lines give.
config::BuildStep parse(Lines lines, BlockParser& parser) {
  Duration& lame_duck = parser.config.lame_duck;
  const Directive* addressed = &lines.front();
  parser.read_each(lines, [&](Line directive) {
    parser.read_options(
        directive, {{"lameduck", [&](Line line) { lame_duck = std::max(lame_duck, line.exactly(1).duration(0)); }}});
    if (directive.args.empty()) return;
    if (!addressed->args.empty() && addressed->args != directive.args)
      parser.warn(*addressed, "health: a later line's address replaces this one");
    addressed = &directive;
  });
  parser.serve_over_http(*addressed, ":8080", "/health");
  return {};
}

}  // namespace

Plugin plugin() {
  return {"health", /*repeatable=*/true, parse};
}

}  // namespace rollcall::plugins::health_plugin
