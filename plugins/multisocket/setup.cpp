#include "plugins/common/setup.hpp"

namespace rollcall::plugins::multisocket_plugin {
namespace {

void parse(Line directive, BlockParser& parser) {
  parser.read_options(directive);
  directive.expect_args(0, 1);
  // Without a number, the directive keeps the default of one worker for each core.
  if (directive.args.empty()) return;
  const size_t sockets = directive.number(0, 1, 1024);
  if (sockets > dns::max_workers) directive.tolerate(fmt::format("there are at most {} workers", dns::max_workers));
  parser.config.workers = std::max(parser.config.workers.value_or(0), std::min(sockets, dns::max_workers));
}

}  // namespace

Plugin plugin() {
  return describe_setting("multisocket", /*repeatable=*/false, parse);
}

}  // namespace rollcall::plugins::multisocket_plugin
