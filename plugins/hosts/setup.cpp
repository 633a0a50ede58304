#include "plugins/common/setup.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <utility>

#include "plugins/common/follow_file.hpp"
#include "plugins/hosts/hosts.hpp"

namespace rollcall::plugins::hosts_plugin {
namespace {

struct Settings {
  std::string path;
  dns::Hosts::Options options;
  Duration interval = 5s;
  dns::HostsTable inline_entries = {};
};

Settings parse(Line directive, BlockParser& parser) {
  Settings settings{directive.args.empty() ? "/etc/hosts" : parser.in_root(directive.args[0]),
                    {directive.zones(1, parser.zones)}};
  dns::Hosts::Options& options = settings.options;
  Directive without_entries = directive;
  std::erase_if(without_entries.options, [&](Line line) {
    constexpr std::array known{"ttl", "reload", "fallthrough_unsupported", "no_reverse", "fallthrough"};
    if (!line.options.empty() || std::ranges::count(known, line.name) > 0) return false;
    const std::string text = line.name + " " + join(line.args, " ");
    if (!settings.inline_entries.add_line(text))
      parser.warn(line, "hosts: " + quote(trim(text)) + " is neither an option nor an address followed by names");
    return true;
  });
  parser.read_options(
      without_entries,
      {{"ttl", [&](Line line) { options.ttl = line.exactly(1).number(0, 1, 65535); }},
       {"reload", [&](Line line) { settings.interval = line.exactly(1).duration(0); }},
       {"fallthrough_unsupported", [&](Line line) { options.fallthrough_unsupported = line.as_flag(); }},
       {"no_reverse", [&](Line line) { options.reverse = !line.as_flag(); }},
       {"fallthrough", [&](Line line) { options.fallthrough = line.fallthrough_zones(); }}});

  if (options.fallthrough_unsupported && !directive.has_option("fallthrough"))
    directive.fail("fallthrough_unsupported needs fallthrough");
  return settings;
}

dns::HostsTable load(const std::string& path, dns::HostsTable table, const Log& log) {
  const std::string text = read_byte_lines(path);
  int number = 0;
  int complaints = 0;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    ++number;
    const std::string_view line = std::string_view(text).substr(start, end - start);
    if (!table.add_line(line) && ++complaints <= 10)
      log.warning("{}:{}: {} is not an address followed by names", path, number, quote(line));
  }
  return table;
}

struct Entries {
  std::atomic<size_t> count{0};
};

struct LastLoad {
  std::atomic<int64_t> file_time{0};
};

void expose_entries(Exposition& out, const Labels& labels, const Entries& entries) {
  // CoreDNS counts a pair once in each direction.
  out.gauge({"coredns_hosts_entries", "Forward and reverse entries."}, labels, static_cast<double>(2 * entries.count));
}

void expose_last_load(Exposition& out, const Labels& labels, const LastLoad& last) {
  out.gauge({"coredns_hosts_reload_timestamp_seconds", "When the most recently read hosts file was last changed."},
            labels, static_cast<double>(last.file_time) / 1e9);
}

/// As in CoreDNS, the file may be missing at start-up: k3s writes its NodeHosts file only once a node exists. If the
/// file disappears later, its names are kept.
dns::HostsTable load_if_present(const Settings& settings, const Log& log) {
  std::error_code ignored;
  const auto status = std::filesystem::status(settings.path, ignored);
  if (exists(status) && !is_directory(status)) return load(settings.path, settings.inline_entries, log);
  log.warning("hosts: {} {}", settings.path, exists(status) ? "is a folder" : "does not exist");
  return settings.inline_entries;
}

void build(const Settings& settings, ChainBuilder& builder) {
  monitoring::Registry& metrics = builder.process().metrics;
  const auto entries = metrics.transient_counters(expose_entries, {{"hostsfile", settings.path}});
  const auto load_current = [settings, log = builder.process().log, entries,
                             last = metrics.counters(expose_last_load, {}),
                             is_first = true](dns::FileDependencies& files) mutable {
    files.add(settings.path);
    dns::HostsTable loaded = std::exchange(is_first, false) ? load_if_present(settings, log)
                                                            : load(settings.path, settings.inline_entries, log);
    entries->count = loaded.size();
    if (const int64_t changed = FileVersion::of(settings.path).changed; changed != 0) last->file_time = changed;
    return loaded;
  };
  const auto table = follow_file<dns::HostsTable>(builder, settings.interval, load_current);
  builder.add<dns::Hosts>(settings.options, table);
}

}  // namespace

Plugin plugin() {
  return describe("hosts", parse, build,
                  {.chained_options = {{"no_reverse", 0}}, .options_with_surplus = {{"ttl", 1}}});
}

}  // namespace rollcall::plugins::hosts_plugin
