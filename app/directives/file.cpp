#include "app/directives/directive.hpp"
#include "app/directives/follow_file.hpp"
#include "dns/handlers/zone_file.hpp"

namespace rollcall::directives::file_directive {
namespace {

struct Zone {
  std::string path;
  dns::Name origin = {};
  Duration interval = 1min;
  dns::ZoneList fallthrough = {};
};

using Zones = std::vector<Zone>;

void add_zones(Line directive, const BlockParser& parser, Zones& zones) {
  Zone zone{directive.text(0)};
  parser.read_options(directive, {{"reload", [&](Line line) { zone.interval = line.exactly(1).duration(0); }},
                                  {"fallthrough", [&](Line line) { zone.fallthrough = line.fallthrough_zones(); }}});
  const dns::ZoneList origins = directive.zones(1, parser.zones);
  for (const dns::Name& origin : origins.names()) zones.emplace_back(zone).origin = origin;
}

Zones parse(Lines lines, BlockParser& parser) {
  Zones zones;
  parser.read_each(lines, [&](Line line) { add_zones(line, parser, zones); });
  // The zones of all lines are matched together, longest first.
  std::stable_sort(zones.begin(), zones.end(),
                   [](const Zone& a, const Zone& b) { return a.origin.view().size() > b.origin.view().size(); });
  return zones;
}

void build(const Zones& zones, ChainBuilder& builder) {
  for (const Zone& zone : zones) {
    const auto data = follow_file<dns::ZoneData>(builder, zone.path, zone.interval, [zone] {
      return dns::ZoneData(zone.origin, dns::parse_zone_file(read_text_file(zone.path), zone.origin, zone.path),
                           zone.path);
    });
    builder.add<dns::ZoneFile>(zone.origin, zone.fallthrough, data);
  }
}

}  // namespace

Descriptor descriptor() {
  return describe("file", parse, build);
}

}  // namespace rollcall::directives::file_directive
