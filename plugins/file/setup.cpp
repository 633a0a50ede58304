#include "plugins/common/setup.hpp"

#include "dns/wire/master_file.hpp"
#include "plugins/common/follow_file.hpp"
#include "plugins/file/file.hpp"

namespace rollcall::plugins::file_plugin {
namespace {

struct Zone {
  std::string path;
  dns::Name origin;
  Duration interval;
};

/// As in CoreDNS, `fallthrough` applies to the zones of all lines, and `reload` to those of later lines too.
struct Settings {
  std::vector<Zone> zones;
  dns::ZoneList fallthrough;
  Duration interval = 1min;
  bool sets_metadata = false;
};

/// Leaves one SOA in front of the other records: that of the zone's own name if there is one, and else the first.
void choose_soa(std::vector<dns::OwnedRecord>& records, const Zone& zone, const Log& log) {
  const auto others = std::ranges::find_if(records, [](const auto& record) { return record.type != dns::Type::soa; });
  if (others == records.begin()) return;
  const auto own = std::ranges::find(records.begin(), others, zone.origin, &dns::OwnedRecord::owner);
  if (own != others) std::iter_swap(records.begin(), own);
  for (auto stray = records.begin() + 1; stray != others; ++stray) {
    if (stray->owner != records[0].owner)
      log.warning("{}: the SOA record of {} is ignored, since a zone has only one", zone.path, stray->owner.to_text());
  }
  if (own == others)
    log.warning("{}: the SOA record is for {}, and not for the zone {}", zone.path, records[0].owner.to_text(),
                zone.origin.to_text());
  records.erase(records.begin() + 1, others);
}

dns::ZoneData load(const Zone& zone, const Log& log, dns::FileDependencies& files) {
  auto records = dns::parse_zone_file(files.read(zone.path), zone.origin, zone.path,
                                      [&](const std::string& path) { return files.read(path); });
  choose_soa(records, zone, log);
  const auto outside = std::find_if(records.begin(), records.end(), [&](const dns::OwnedRecord& record) {
    return !record.owner.view().is_within(zone.origin);
  });
  if (outside != records.end())
    log.warning("{}: {} is outside the zone {}, so it answers only as the target of a CNAME", zone.path,
                outside->owner.to_text(), zone.origin.to_text());
  return {zone.origin, std::move(records), zone.path};
}

void add_zones(Line directive, const BlockParser& parser, Settings& settings) {
  const std::string path = parser.in_root(directive.text(0));
  // `reload_by_mtime` needs no setting, because we always reload when the file changes.
  parser.read_options(directive, {{"reload", [&](Line line) { settings.interval = line.exactly(1).duration(0); }},
                                  {"fallthrough", [&](Line line) { settings.fallthrough = line.fallthrough_zones(); }},
                                  {"reload_by_mtime", [](Line line) { line.as_flag(); }},
                                  {"upstream", [&](Line line) {
                                     parser.warn(line, "upstream has no effect: this server itself resolves aliases");
                                   }}});
  if (settings.interval > 0s) {
    parser.needed_file(directive, path, "its zone gets SERVFAIL until it does");
  } else {
    parser.needed_file(directive, path);
  }
  const dns::ZoneList origins = directive.zones(1, parser.zones);
  for (const dns::Name& origin : origins.names()) {
    settings.zones.push_back({path, origin, settings.interval});
    parser.check_files(directive, {path}, [zone = settings.zones.back()] {
      dns::FileDependencies files;
      load(zone, Log::discarding(), files);
    });
  }
}

Settings parse(Lines lines, BlockParser& parser) {
  Settings settings;
  settings.sets_metadata = parser.block.directives.contains("metadata");
  parser.read_each(lines, [&](Line line) { add_zones(line, parser, settings); });
  return settings;
}

void build(const Settings& settings, ChainBuilder& builder) {
  std::vector<dns::ZoneFile::Zone> zones;
  for (const Zone& zone : settings.zones) {
    // As in CoreDNS, a file with a reload interval may be missing at start-up. If a file disappears later, its records
    // are kept.
    const auto load_current = [zone, log = builder.process().log,
                               is_first = true](dns::FileDependencies& files) mutable {
      const bool may_be_missing = std::exchange(is_first, false) && zone.interval > 0s;
      return may_be_missing && !files.add(zone.path) ? dns::ZoneData() : load(zone, log, files);
    };
    zones.push_back({zone.origin, follow_file<dns::ZoneData>(builder, zone.interval, load_current)});
  }
  for (Chain& chain : builder.chains())
    chain.zone_sources.push_back(&chain.add<dns::ZoneFile>(zones, settings.fallthrough, settings.sets_metadata));
}

}  // namespace

Plugin plugin() {
  return describe("file", parse, build,
                  {.chained_options = {{"reload_by_mtime", 0}}, .options_with_surplus = {{"reload", 1}}});
}

}  // namespace rollcall::plugins::file_plugin
