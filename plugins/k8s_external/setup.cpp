#include "plugins/common/setup.hpp"

#include "base/text.hpp"
#include "plugins/kubernetes/shared.hpp"
#include "zones/answer/external_zone.hpp"

namespace rollcall::plugins::k8s_external_plugin {
namespace {

struct Settings {
  dns::ZoneList zones;
  dns::ZoneList fallthrough;
  uint32_t ttl = 5;
  dns::Name apex = dns::Name::parse("dns").value();
};

/// The `kubernetes` plugin reads these lines too, in order to publish the records that they need. As in CoreDNS, the
/// last line's zones apply, and `ttl` and `apex` use only their first argument.
Settings parse(Lines lines, BlockParser& parser) {
  Settings settings;
  if (parser.source.lines_named("kubernetes").empty()) lines.front().fail("needs kubernetes in the same server block");
  parser.read_each(lines, [&](Line directive) {
    if (&directive != &lines.back()) parser.warn(directive, "a later k8s_external replaces these zones");
    settings.zones = directive.zones(0, parser.zones);
    parser.read_options(directive,
                        {{"ttl", [&](Line line) { settings.ttl = line.number(0, 0, 3600); }},
                         {"apex", [&](Line line) { settings.apex = line.domain(0); }},
                         {"headless", [](Line line) { line.as_flag(); }},
                         {"fallthrough", [&](Line line) { settings.fallthrough = line.fallthrough_zones(); }}});
    for (const dns::NameView zone : settings.zones.names()) {
      if (zone.size() + settings.apex.view().size() > zones::ClusterZone::max_zone_size)
        directive.fail("the zone " + zone.to_text() + " is too long");
    }
  });
  return settings;
}

void build(const Settings& settings, ChainBuilder& builder) {
  const std::string_view apex = settings.apex.view().wire();
  for (Chain& chain : builder.chains()) {
    auto& zone = chain.add<zones::ExternalZone>(settings.zones, settings.fallthrough, settings.ttl,
                                                std::string(apex.substr(0, apex.size() - 1)));
    chain.zone_sources.push_back(&zone);
    builder.when_complete([&zone, &chain] { zone.attach_to(*chain.shared.get<LocalClusterZone>().handler); });
  }
}

}  // namespace

Plugin plugin() {
  return describe("k8s_external", parse, build, {.chained_options = {{"headless", 0}}});
}

}  // namespace rollcall::plugins::k8s_external_plugin
