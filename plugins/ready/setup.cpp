#include "plugins/common/setup.hpp"

namespace rollcall::plugins::ready_plugin {
namespace {

void parse(Line directive, BlockParser& parser) {
  // Both modes behave the same here. Once the server has synced it can always answer, so it never becomes unready
  // again.
  parser.read_options(directive, {{"monitor", [](Line line) {
                                     line.exactly(1).choice(0, {"until-ready", "continuously"});
                                   }}});
  parser.serve_over_http(directive, ":8181", "/ready");
}

}  // namespace

Plugin plugin() {
  return describe_setting("ready", /*repeatable=*/false, parse);
}

}  // namespace rollcall::plugins::ready_plugin
