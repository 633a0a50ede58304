#include "plugins/common/setup.hpp"

namespace rollcall::plugins::pprof_plugin {
namespace {

void parse(Line directive, BlockParser& parser) {
  directive.expect_args(0, 1);
  parser.read_options(directive, {{"block", [](Line line) { line.expect_args(0, 1); }}});
  parser.warn(directive, "pprof has no effect, since Rollcall is not a Go program; use perf, or rollcall top");
}

}  // namespace

Plugin plugin() {
  return describe_setting("pprof", /*repeatable=*/false, parse);
}

}  // namespace rollcall::plugins::pprof_plugin
