#include "plugins/common/setup.hpp"

namespace rollcall::plugins::reload_plugin {
namespace {

void parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  directive.expect_args(0, 2);
  const Duration interval = directive.args.empty() ? 30s : directive.duration(0);
  const Duration jitter = directive.args.size() < 2 ? 15s : directive.duration(1);
  if (interval < 2s || (jitter < 1s && jitter != 0s))
    directive.fail("the interval must be at least 2s, and the jitter 0s or at least 1s");
  if (parser.source.lines_named("reload").front().to_text() != directive.to_text())
    return parser.warn(directive,
                       "reload has no effect here: as in CoreDNS, only a server block's first reload line does");
  parser.config.reload = {interval, std::min(jitter, interval / 2)};
}

}  // namespace

Plugin plugin() {
  return describe_setting("reload", /*repeatable=*/true, parse);
}

}  // namespace rollcall::plugins::reload_plugin
