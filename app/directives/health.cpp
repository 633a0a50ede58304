#include "app/directives/directive.hpp"

namespace rollcall::directives::health_directive {
namespace {

void parse(Line directive, BlockParser& parser) {
  Duration& lame_duck = parser.config.lame_duck;
  parser.read_options(directive,
                      {{"lameduck", [&](Line line) { lame_duck = std::max(lame_duck, line.exactly(1).duration(0)); }}});
  parser.serve_over_http(directive, ":8080", "/health");
}

}  // namespace

Descriptor descriptor() {
  return describe_setting("health", /*repeatable=*/false, parse);
}

}  // namespace rollcall::directives::health_directive
