#include "plugins/common/setup.hpp"

#include "plugins/common/event_metric.hpp"
#include "plugins/local/local.hpp"

namespace rollcall::plugins::local_plugin {
namespace {

struct Settings {
  bool matches_prefix = true;
};

Settings parse(Line directive, BlockParser& parser) {
  Settings settings;
  parser.read_options(directive.exactly(0),
                      {{"localhost_prefix", [&](Line line) {
                          settings.matches_prefix = line.exactly(1).choice(0, {"on", "off"}) == "on";
                        }}});
  return settings;
}

constexpr monitoring::Metric lookalikes{"coredns_local_localhost_requests_total",
                                        "Queries for localhost.DOMAIN or NAME.localhost."};

void build(const Settings& settings, ChainBuilder& builder) {
  builder.add<dns::Local>(settings.matches_prefix, event_counter<lookalikes>(builder, {}));
}

}  // namespace

Plugin plugin() {
  return describe("local", parse, build, {.merge = config::merge_options});
}

}  // namespace rollcall::plugins::local_plugin
